"""PRI, VoI, covering and GCE, from the contingency table of two maps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Doubles
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID


class RegionScores(NamedTuple):
    """The region scores of one map, over all annotators."""

    pri: float
    voi: float
    covering: float
    gce: float

    regions: int
    """How many the map has."""

    covered: Doubles
    """What each true region, of every annotator, adds to the covering."""


def region_scores(tables: Sequence[ContingencyTable]) -> RegionScores:
    """From a map's table with each annotator's."""
    rand, voi, gce, covered = zip(*map(_compare, tables), strict=True)
    count, total = len(tables), sum(table.shared.sum() for table in tables)
    areas = np.concatenate(covered)
    return RegionScores(
        pri=sum(rand) / count,
        voi=sum(voi) / count,
        covering=float(areas.sum() / total),
        gce=sum(gce) / count,
        regions=tables[0].first_areas.size - 1,
        covered=areas / total,
    )


@kernel
def _compare(table: ContingencyTable) -> tuple[float, float, float, Doubles]:
    """Rand index, VoI, GCE and each true region's area times its best IoU."""
    pixels = split_pairs = information = result_excess = truth_excess = 0.0
    covered = np.zeros(table.second_areas.size)
    for entry, shared in enumerate(table.shared):
        true_region = table.second[entry]
        area, true_area = table.first_areas[table.first[entry]], table.second_areas[true_region]
        pixels += shared
        split_pairs += shared * (area + true_area - 2.0 * shared)  # ordered pairs
        information += shared * np.log2(area / shared * true_area / shared)
        result_excess += shared * (1 - shared / area)
        truth_excess += shared * (1 - shared / true_area)
        iou = shared / (area + true_area - shared)
        covered[true_region] = max(covered[true_region], iou * true_area)
    return (
        1 - split_pairs / max(pixels * (pixels - 1), 1),
        information / pixels,
        min(result_excess, truth_excess) / pixels,
        covered[VOID + 1 :],
    )
