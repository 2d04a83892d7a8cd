"""How far two label maps agree."""

from collections.abc import Callable, Sequence

import numpy as np

from segfuse.core.arrays import Doubles, group_sums
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import LabelMap

Measure = Callable[[LabelMap, LabelMap], float]
"""From 0 to 1; NaN if there is no pixel on which both maps vote."""


def normalised_mutual_information(one: LabelMap, other: LabelMap) -> float:
    """It does not look at ids."""
    return _information(ContingencyTable.of(one, other))


def likeness(one: LabelMap, other: LabelMap) -> float:
    """The measure by which outliers are found. It leaves out where both maps are background.

    For classes it is the share of equal ids. For others it is the mutual information, marked down
    where regions cross: any two maps of compact regions share much by chance, but honest maps of
    one image differ mostly in how fine they are, so their local consistency error is small.
    """
    first, second, shared, *_ = whole = ContingencyTable.of(one, other)
    here, there = one.ids[first], other.ids[second]
    is_empty = (here == 0) & (there == 0) & ((whole.iou == 1) | (one.kind != "regions"))
    shared = shared * ~is_empty
    if not shared.any():
        return np.nan
    if one.has_class_ids:
        return float(shared[here == there].sum() / shared.sum())
    table = ContingencyTable(
        first, second, shared, group_sums(first, shared), group_sums(second, shared)
    )
    smaller = np.minimum(table.first_areas[first], table.second_areas[second]).clip(1)
    return float(_information(table) * ((shared**2 / smaller).sum() / shared.sum()) ** 2)


def cohen_kappa(one: LabelMap, other: LabelMap) -> float:
    """Cohen's kappa, the share of equal ids beyond chance; 0 where it would be negative."""
    table = ContingencyTable.of(one, other)
    if not (pixels := table.shared.sum()):
        return np.nan
    equal = table.shared[one.ids[table.first] == other.ids[table.second]].sum() / pixels
    _, here, there = np.intersect1d(one.ids[1:], other.ids[1:], True, return_indices=True)
    chance = (table.first_areas[here + 1] * table.second_areas[there + 1]).sum() / pixels**2
    return max(float((equal - chance) / (1 - chance)), 0.0) if chance < 1 else 1.0


def agreement_table(maps: Sequence[LabelMap], rows: Sequence[int], measure: Measure) -> Doubles:
    """`[row, map]`: how some of the maps agree with each."""
    agreements, done = np.ones((len(rows), len(maps))), dict[int, Doubles]()
    for values, row in zip(agreements, rows, strict=True):
        for column, other in enumerate(maps):
            if column != row:
                values[column] = done[column][row] if column in done else measure(maps[row], other)
        done[row] = values
    return agreements


def _information(table: ContingencyTable) -> float:
    if table.shared.size == 0:
        return np.nan
    apart = _entropy(table.first_areas) + _entropy(table.second_areas)
    return max(2 - 2 * _entropy(table.shared) / apart, 0.0) if apart else 1.0


def _entropy(areas: Doubles) -> float:
    shares = areas[areas > 0] / areas.sum()
    return float(-(shares * np.log(shares)).sum())
