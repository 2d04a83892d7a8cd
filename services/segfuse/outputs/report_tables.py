"""The report of a fusion, as rows for a spreadsheet."""

from collections.abc import Mapping
from typing import Any


def input_rows(report: Mapping[str, Any]) -> list[list[object]]:
    """Each input's figures, and then its row of the pairwise table."""
    inputs = report["inputs"]
    header = [*inputs[0], *(each["name"] for each in inputs)]
    rows = zip(inputs, report["pairwise"], strict=True)
    return [header, *([*each.values(), *pairs] for each, pairs in rows)]


def disputed_region_rows(report: Mapping[str, Any]) -> list[list[object]]:
    """Each region's figures, and then its id in each input."""
    names = [each["name"] for each in report["inputs"]]
    box = "x y z width height depth" if "depth" in report else "x y width height"
    header = ["label", "dispute", "area", *box.split(), *names]
    rows = (
        [region["label"], region["dispute"], region["area"], *region["box"], *region["matches"]]
        for region in report["regions"]
    )
    return [header, *rows]
