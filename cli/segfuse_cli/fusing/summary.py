"""The tables that sum up fusions, for the terminal and as CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from segfuse_cli.batch.runner import Outcome
from segfuse_cli.fusing.groups import Group

Rows = list[list[object]]


@dataclass(frozen=True)
class GroupSummary:
    """What became of one group, as `--json` prints it."""

    name: str
    missing: Sequence[Path]
    kind: str | None = None
    reason: str | None = None
    region_count: int | None = None
    disagreement: float | None = None
    inputs: Sequence[dict[str, Any]] = ()
    """As in the report."""

    outputs: Mapping[str, Path] = field(default_factory=dict)
    error: str | None = None

    @classmethod
    def of(cls, group: Group, outcome: Outcome) -> "GroupSummary":
        files, error = outcome.files, outcome.cause
        return cls(group.name, group.missing, **outcome.summary, outputs=files, error=error)


def input_table(group: GroupSummary) -> Rows:
    figures = [name for name in group.inputs[0] if name not in ("name", "outlier")]
    rows: Rows = [
        [each["name"], *map(each.get, figures), "outlier" if each["outlier"] else ""]
        for each in group.inputs
    ]
    return [["map", *figures, ""], *rows]


def image_table(groups: Sequence[GroupSummary], folders: Sequence[Path]) -> Rows:
    """A row for each image, which ends with each folder's agreement with its consensus."""
    header = ["image", "maps", "regions", "disagreement", "outliers", "missing", "error"]
    rows: Rows = [
        [
            group.name,
            len(group.inputs) or None,
            group.region_count,
            group.disagreement,
            "; ".join(each["name"] for each in group.inputs if each["outlier"]),
            "; ".join(map(str, group.missing)),
            group.error,
            *(_agreement(_from(folder, [group])) for folder in folders),
        ]
        for group in groups
    ]
    return [[*header, *map(str, folders)], *rows]


def folder_table(groups: Sequence[GroupSummary], folders: Sequence[Path]) -> Rows:
    table: Rows = [["folder", "maps", "missing", "agreement", "outliers"]]
    for folder in folders:
        own = _from(folder, groups)
        missing = sum(folder in group.missing for group in groups)
        outliers = sum(each["outlier"] for each in own)
        table.append([str(folder), len(own), missing, _agreement(own), outliers])
    return table


def _from(folder: Path, groups: Sequence[GroupSummary]) -> list[dict[str, Any]]:
    inputs = (each for group in groups for each in group.inputs)
    return [each for each in inputs if Path(each["name"]).is_relative_to(folder)]


def _agreement(inputs: Sequence[dict[str, Any]]) -> float | None:
    known = [each["agreement"] for each in inputs if each["agreement"] is not None]
    return round(fmean(known), 4) if known else None
