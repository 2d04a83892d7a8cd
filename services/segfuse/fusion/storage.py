"""A consensus as named arrays, from which another process has all of it."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Doubles, narrowed
from segfuse.core.geometry import Geometry
from segfuse.core.label_map import LabelMap, SegmentInfo
from segfuse.core.runs import Runs
from segfuse.core.value_map import ValueMap
from segfuse.fusion.consensus import Consensus, FusedRegion
from segfuse.fusion.review import Dispute, Review

Fetch = Callable[[str], NDArray[Any]]
AnyConsensus = TypeVar("AnyConsensus", bound=Consensus)
FIGURES = "weights", "outliers", "classes", "sensitivity", "specificity"


def arrays_of(consensus: Consensus) -> dict[str, NDArray[Any]]:
    """`summary`, `report` and `disputes` are JSON. A volume stays in runs, and so small."""
    fused, explanation = consensus.label_map, consensus._explanation
    arrays: dict[str, NDArray[Any]] = {"ids": fused.run_ids()}
    arrays["lengths"] = narrowed(fused.runs.lengths)
    layers = {"disagreement": explanation.disagreement, "probabilities": explanation.probabilities}
    for name, layer in layers.items():
        if layer:
            arrays[name] = layer.values
        if layer and layer.runs:
            arrays[f"{name}.lengths"] = narrowed(layer.runs.lengths)
            arrays[f"{name}.labels"] = narrowed(layer.runs.labels)
    if (review := explanation.review).versions:
        arrays |= _review_arrays(review)
        arrays["disputes"] = _as_array(list(map(vars, consensus.disputes)))
    figures = {name: getattr(consensus, name) for name in FIGURES}
    summary = {name: getattr(consensus, name) for name in ("kind", "reason", "criterion", "names")}
    summary |= {name: each.tolist() for name, each in figures.items() if each is not None}
    summary |= {"shape": fused.shape, "void": fused.void, "table": list(fused.table.items())}
    summary["arrays"] = list(arrays)
    if fused.geometry:
        summary["geometry"] = fused.geometry.to_json()
    return arrays | {"summary": _as_array(summary), "report": _as_array(consensus.report)}


def _review_arrays(review: Review) -> dict[str, NDArray[Any]]:
    """The versions follow one another, as slices do."""
    ids = np.concat([each.ids[each.runs.labels] for each in review.versions])
    return {
        "versions.ids": ids if ids.min() < 0 else narrowed(ids),
        "versions.lengths": narrowed(np.concat([each.runs.lengths for each in review.versions])),
        "places.labels": narrowed(review.places.labels),
        "places.lengths": narrowed(review.places.lengths),
    }


def restore(
    cls: type[AnyConsensus], fetch: Fetch, summary: Mapping[str, Any] | None = None, **more: Any
) -> AnyConsensus:
    """The consensus of such arrays, each of which is fetched when it is first needed."""
    summary = summary or json.loads(fetch("summary").tobytes())
    assert summary
    figures = (np.array(summary[name]) if name in summary else None for name in FIGURES)
    said = summary["kind"], summary["reason"], summary["criterion"], tuple(summary["names"])
    return cls(*said, *figures, _StoredExplanation(fetch, summary), **more)  # type: ignore[arg-type,call-arg]


def encode_consensus(consensus: Consensus) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays_of(consensus))
    return file.getvalue()


def decode_consensus(cls: type[AnyConsensus], data: bytes, **more: Any) -> AnyConsensus:
    return restore(cls, dict(np.load(io.BytesIO(data))).__getitem__, **more)


@dataclass(frozen=True, eq=False)
class _StoredExplanation:
    fetch: Fetch
    summary: Mapping[str, Any]

    @cached_property
    def fused(self) -> LabelMap:
        summary, placed = self.summary, self.summary.get("geometry")
        ids = self.fetch("ids")
        bounds = Runs.from_lengths(summary["shape"], self.fetch("lengths"), []).bounds
        return replace(
            LabelMap.of_runs(summary["shape"], bounds, ids, summary["void"]),
            kind=summary["kind"],
            table={id_: SegmentInfo(*map(_frozen, info)) for id_, info in summary["table"]},
            geometry=placed and Geometry.from_json(placed),
        )

    @cached_property
    def disagreement(self) -> ValueMap:
        return self._layer("disagreement")

    @cached_property
    def probabilities(self) -> ValueMap | None:
        return self._layer("probabilities") if "probabilities" in self.summary["arrays"] else None

    @cached_property
    def report(self) -> dict[str, Any]:
        return dict(json.loads(self.fetch("report").tobytes()))

    @cached_property
    def review(self) -> Review:
        shape, void = self.summary["shape"], self.summary["void"]
        if "disputes" not in self.summary["arrays"]:  # format 1
            return Review([], self.fused.runs._replace(labels=0 * self.fused.runs.labels))
        lengths, ids = self.fetch("versions.lengths"), self.fetch("versions.ids")
        ends = np.flatnonzero(lengths.cumsum(dtype=np.int64) % np.prod(shape) == 0)[:-1] + 1
        versions = [
            LabelMap.of_runs(shape, Runs.from_lengths(shape, own_lengths, []).bounds, own_ids, void)
            for own_lengths, own_ids in zip(
                np.split(lengths, ends), np.split(ids, ends), strict=True
            )
        ]
        return Review(versions, self._runs("places"))

    def disputes(self) -> tuple[Dispute, ...]:
        has_any = "disputes" in self.summary["arrays"]
        rows = json.loads(self.fetch("disputes").tobytes()) if has_any else []
        return tuple(Dispute(*map(_frozen, row.values())) for row in rows)

    def agreement(self) -> Doubles:
        return np.array([each["agreement"] for each in self.report["inputs"]], float)

    def pairwise(self) -> Doubles:
        return np.array(self.report["pairwise"], float)

    def estimated_pairwise(self) -> None:
        return None

    def regions(self) -> tuple[FusedRegion, ...]:
        return tuple(
            FusedRegion(*(_frozen(region[each.name]) for each in fields(FusedRegion)))
            for region in self.report["regions"]
        )

    def _layer(self, name: str) -> ValueMap:
        shape = tuple(self.summary["shape"])
        runs = self._runs(name) if f"{name}.labels" in self.summary["arrays"] else None
        values = self.fetch(name)
        return ValueMap(values if runs else values.reshape(-1, np.prod(shape)), shape, runs)

    def _runs(self, name: str) -> Runs:
        columns = map(self.fetch, (f"{name}.lengths", f"{name}.labels"))
        return Runs.from_lengths(self.summary["shape"], *columns)


def _as_array(document: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(document).encode(), np.uint8)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
