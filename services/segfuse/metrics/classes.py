"""The confusion matrix of class maps, and the Dice and IoU that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import NONE, Doubles, Ints, Longs
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.errors import LimitError

MOST_CLASSES = 2048  # the confusion matrix is dense


class ClassCounts(NamedTuple):
    """Counts of pixels, for the classes that occur where a map and a truth both have a value."""

    ids: Longs
    """In rising order."""

    confusion: Longs
    """`[true class, given class]`, over all truths. It adds up over images too."""

    shared: Doubles
    """`[truth, class]`: the pixels that the map and the truth both give the class."""

    both: Doubles
    """`[truth, class]`: the sum of the class's areas in the two."""

    @classmethod
    def of(
        cls, result: LabelMap, truths: Sequence[LabelMap], tables: Sequence[ContingencyTable]
    ) -> "ClassCounts":
        pairs = [
            (truth.ids[table.second], result.ids[table.first])
            for truth, table in zip(truths, tables, strict=True)
        ]
        ids = np.unique(np.concatenate(pairs, axis=1))
        if ids.size > MOST_CLASSES:
            raise LimitError(
                f"{ids.size:,} classes is past the limit of {MOST_CLASSES:,}: "
                "if the ids are no classes, set kind to instances or regions"
            )
        confusion = np.zeros((ids.size, ids.size), np.int64)
        shared, both = np.zeros((2, len(truths), ids.size))
        for truth, (pair, table) in enumerate(zip(pairs, tables, strict=True)):
            true, given = ids.searchsorted(pair)
            confusion[true, given] += table.shared.astype(np.int64)
            shared[truth, true[true == given]] = table.shared[true == given]
            both[truth] = sum(np.bincount(side, table.shared, ids.size) for side in (true, given))
        return cls(ids, confusion, shared, both)

    @property
    def dice(self) -> Doubles:
        """Of each class, as the mean over the truths."""
        return _mean_ratio(2 * self.shared, self.both)

    @property
    def iou(self) -> Doubles:
        """Likewise."""
        return _mean_ratio(self.shared, self.both - self.shared)

    def places(self, label_map: LabelMap) -> Ints:
        """For each segment of a map, its class's place in `ids`, or `NONE` for 0 and void."""
        is_object = (label_map.ids != 0) & np.isin(label_map.ids, self.ids)
        is_object[VOID] = False  # its id may be a class in another map
        return np.where(is_object, self.ids.searchsorted(label_map.ids), NONE).astype(np.int32)


def _mean_ratio(part: Doubles, whole: Doubles) -> Doubles:
    """Two maps that both lack a class agree on it."""
    return np.divide(part, whole, out=np.ones_like(part), where=whole > 0).mean(axis=0)
