"""COCO's average precision of masks, as pycocotools' `COCOeval` defines it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import NONE, Bools, Bytes, Doubles, Longs

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
AREA_RANGES = np.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])
"""All objects, and the small, medium and large ones. Both ends belong to a range."""
MOST_DETECTIONS = 1, 10, 100  # of one class in one image

FALSE, TRUE, IGNORED = range(3)


class Pairs(NamedTuple):
    """The detections and true objects of one class that overlap, in the order of both."""

    found: Longs
    true: Longs
    iou: Doubles
    """With a crowd, the share of the detection that lies in it."""


class Detections(NamedTuple):
    """What AP needs to know of some images. They pool by concatenation."""

    classes: Longs
    scores: Doubles
    ranks: Longs
    """By score, among those of its class in its image."""
    outcomes: Bytes
    """`[detection, area range, threshold]`: `FALSE`, `TRUE` or `IGNORED`."""
    true_classes: Longs
    true_counted: Bools
    """`[true object, area range]`."""

    @classmethod
    def pooled(cls, images: Sequence["Detections"]) -> "Detections":
        """Equal scores rank in the order of the images."""
        return cls(*map(np.concat, zip(*images, strict=True)))

    def curves(self, class_count: int) -> tuple[Doubles, Doubles]:
        """AP as `[class, area range, threshold]`, and recall as `[class, most detections]`.

        Both are NaN where there is no true object.
        """
        counts = np.zeros((class_count, len(AREA_RANGES)), np.int64)
        np.add.at(counts, self.true_classes, self.true_counted)
        order = np.lexsort((-self.scores, self.classes))
        order = order[self.ranks[order] < MOST_DETECTIONS[-1]]
        starts = self.classes[order].searchsorted(np.arange(class_count + 1))
        precision = _average_precision(self.outcomes[order], starts, counts, RECALLS)

        hits = (self.outcomes[:, 0] == TRUE).mean(axis=1)
        found = [
            np.bincount(self.classes, hits * (self.ranks < most), class_count)
            for most in MOST_DETECTIONS
        ]
        return precision, np.transpose(found / np.where(counts[:, 0], counts[:, 0], np.nan))


def detections_of(
    found: tuple[Longs, Doubles, Doubles], true: tuple[Longs, Bools, Doubles], pairs: Pairs
) -> Detections:
    """Of one image, from the detections' classes, scores and areas, and the truth's classes, crowd
    flags and areas. The detections are in the order of their classes, and then of falling score.
    """
    (classes, scores, areas), (true_classes, is_crowd, true_areas) = found, true
    counted = _in_ranges(true_areas) & ~is_crowd[:, None]
    outcomes = _outcomes(pairs, _in_ranges(areas), counted, is_crowd, IOU_THRESHOLDS)
    ranks = np.arange(classes.size) - classes.searchsorted(classes)
    return Detections(classes, scores, ranks, outcomes, true_classes, counted)


def _in_ranges(areas: Doubles) -> Bools:
    return (areas[:, None] >= AREA_RANGES[:, 0]) & (areas[:, None] <= AREA_RANGES[:, 1])


@kernel
def _outcomes(
    pairs: Pairs, in_range: Bools, counted: Bools, is_crowd: Bools, thresholds: Doubles
) -> Bytes:
    """Each detection takes the closest free object: one that counts, or else one that does not."""
    outcomes = np.empty((len(in_range), counted.shape[1], thresholds.size), np.uint8)
    for size in range(counted.shape[1]):
        for level, threshold in enumerate(thresholds):
            is_taken, pair = np.zeros(is_crowd.size, np.bool_), 0
            for detection in range(len(in_range)):
                match, best = NONE, (False, threshold)
                while pair < pairs.found.size and pairs.found[pair] == detection:
                    true, iou = pairs.true[pair], pairs.iou[pair]
                    merit = counted[true, size], iou
                    if iou >= threshold and merit >= best and not is_taken[true]:
                        match, best = true, merit
                    pair += 1
                if match == NONE:
                    outcome = FALSE if in_range[detection, size] else IGNORED
                else:
                    outcome = TRUE if counted[match, size] else IGNORED
                    is_taken[match] = not is_crowd[match]
                outcomes[detection, size, level] = outcome
    return outcomes


@kernel
def _average_precision(outcomes: Bytes, starts: Longs, counts: Longs, recalls: Doubles) -> Doubles:
    """The mean, over `recalls`, of the best precision at that recall or beyond."""
    means = np.full((len(counts), outcomes.shape[1], outcomes.shape[2]), np.nan)
    for class_, size, level in np.ndindex(means.shape):
        if not counts[class_, size]:
            continue
        best, hits, tried = np.zeros(recalls.size), 0, 0
        reached = 0
        for outcome in outcomes[starts[class_] : starts[class_ + 1], size, level]:
            tried += outcome != IGNORED
            if outcome == TRUE:
                hits += 1
                recall = hits / counts[class_, size]
                while reached + 1 < recalls.size and recalls[reached + 1] <= recall:
                    reached += 1
                best[reached] = max(best[reached], hits / tried)
        for step in range(recalls.size - 2, -1, -1):
            best[step] = max(best[step], best[step + 1])
        means[class_, size, level] = best.mean()
    return means
