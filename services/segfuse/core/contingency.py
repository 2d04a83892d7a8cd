"""The contingency table of two label maps, on which every comparison of regions rests."""

from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import NONE, Doubles, Indices, group_argmax
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.runs import Runs


class ContingencyTable(NamedTuple):
    """The pairs of segments in which two maps meet, where neither abstains. It is sparse."""

    first: Indices
    second: Indices
    shared: Doubles
    """The pixels in each pair."""
    first_areas: Doubles
    """Of each segment, without the pixels on which the other map abstains."""
    second_areas: Doubles

    @classmethod
    def of(cls, one: LabelMap, other: LabelMap) -> "ContingencyTable":
        """The table of two maps of one shape."""
        return _tabulate(one.runs, one.ids.size, other.runs, other.ids.size)

    @property
    def iou(self) -> Doubles:
        """Each pair's intersection over union."""
        both = self.first_areas[self.first] + self.second_areas[self.second]
        return self.shared / (both - self.shared)

    def mutual_best(self) -> Indices:
        """The pairs in which each segment has a better IoU with the other than with any third."""
        iou = self.iou
        return np.intersect1d(group_argmax(self.first, iou), group_argmax(self.second, iou))


@kernel
def _tabulate(one: Runs, rows: int, other: Runs, columns: int) -> ContingencyTable:
    # Cut both maps' runs into common pieces, and chain the pieces of each segment of the first.
    pieces = np.empty((one.labels.size + other.labels.size, 3), np.int32)
    last_piece = np.full(rows, NONE, np.int32)
    run = other_run = start = count = 0
    while run < one.labels.size:
        end = min(one.bounds[run + 1], other.bounds[other_run + 1])
        row, piece = one.labels[run], pieces[count]
        piece[0], piece[1], piece[2] = last_piece[row], other.labels[other_run], end - start
        last_piece[row] = count
        run += one.bounds[run + 1] == end
        other_run += other.bounds[other_run + 1] == end
        start, count = end, count + 1

    first, second, shared = np.empty(count, np.intp), np.empty(count, np.intp), np.empty(count)
    first_areas, second_areas = np.zeros(rows), np.zeros(columns)
    entry_of, entries = np.full(columns, NONE, np.int32), 0
    for row in range(VOID + 1, rows):
        row_start, link = entries, last_piece[row]
        while link != NONE:
            link, column, length = pieces[link, 0], pieces[link, 1], pieces[link, 2]
            if column == VOID:
                continue
            if entry_of[column] < row_start:
                first[entries], second[entries], shared[entries] = row, column, 0
                entry_of[column], entries = entries, entries + 1
            shared[entry_of[column]] += length
            first_areas[row] += length
            second_areas[column] += length
    return ContingencyTable(
        first[:entries], second[:entries], shared[:entries], first_areas, second_areas
    )
