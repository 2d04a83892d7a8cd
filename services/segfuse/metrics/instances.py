"""Panoptic quality (Kirillov et al. 2019), and the precision and recall of instances."""

from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Bools, Indices
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import LabelMap


class InstanceCounts(NamedTuple):
    """They add up over annotators and over images."""

    true_positives: int
    false_positives: int
    false_negatives: int

    matched_iou: float
    """The sum over the matches."""

    @property
    def precision(self) -> float:
        return self._ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return self._ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def f1(self) -> float:
        unmatched = self.false_positives + self.false_negatives
        return self._ratio(self.true_positives, self.true_positives + unmatched / 2)

    @property
    def sq(self) -> float:
        return self._ratio(self.matched_iou, self.true_positives)

    @property
    def pq(self) -> float:
        return self.sq * self.f1

    def _ratio(self, part: float, whole: float) -> float:
        """With no match, a score is 0, unless neither map has an instance."""
        return part / whole if whole else float(not any(self))


def count_instances(
    result: LabelMap, truth: LabelMap, table: ContingencyTable, threshold: float
) -> InstanceCounts:
    """Match two maps' instances one to one, the pairs of highest IoU first."""
    found = (result.ids != 0) & (table.first_areas > 0)
    true = (truth.ids != 0) & (table.second_areas > 0)
    iou = table.iou
    pairs = np.flatnonzero((iou >= threshold) & found[table.first] & true[table.second])
    pairs = pairs[np.argsort(-iou[pairs], kind="stable")]
    matched = iou[pairs[take_pairs(table.first[pairs], table.second[pairs], found, true)]]
    return InstanceCounts(matched.size, int(found.sum()), int(true.sum()), float(matched.sum()))


@kernel
def take_pairs(first: Indices, second: Indices, first_free: Bools, second_free: Bools) -> Bools:
    """Take each pair in turn if both its sides are free, which they then are no longer."""
    taken = np.zeros(first.size, np.bool_)
    for pair in range(first.size):
        if first_free[first[pair]] and second_free[second[pair]]:
            first_free[first[pair]] = second_free[second[pair]] = False
            taken[pair] = True
    return taken
