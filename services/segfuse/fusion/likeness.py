"""How alike two label maps are, for finding outliers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Doubles, group_sums
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import LabelMap


def likeness(one: LabelMap, other: LabelMap) -> float:
    """From 0 to 1, leaving out where both maps are background. NaN if that leaves nothing.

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


def likeness_table(maps: Sequence[LabelMap], rows: Sequence[int], threads: Threads) -> Doubles:
    """`[row, map]`: how alike some of the maps are to each."""
    table = np.ones((len(rows), len(maps)))
    for number, row in enumerate(rows):
        table[number, rows[:number]] = table[:number, row]
        columns = [column for column in range(len(maps)) if column not in rows[: number + 1]]
        others = [maps[column] for column in columns]
        table[number, columns] = threads.share(partial(likeness, maps[row]), others)
    return table


def _information(table: ContingencyTable) -> float:
    apart = _entropy(table.first_areas) + _entropy(table.second_areas)
    return max(2 - 2 * _entropy(table.shared) / apart, 0.0) if apart else 1.0


def _entropy(areas: Doubles) -> float:
    shares = areas[areas > 0] / areas.sum()
    return float(-(shares * np.log(shares)).sum())
