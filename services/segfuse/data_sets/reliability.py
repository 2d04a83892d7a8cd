"""How far to trust each rater, from the objects that three or more of them drew.

If raters err independently, the distance between two of them is the sum of their errors. So the
distances among three give each one's error with no ground truth: the "three-cornered hat".
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np

from segfuse.data_sets.task import Chunk, Reliability
from segfuse.errors import InputError

PRIOR = np.array([1.0, 2.0])  # the average errors, in outlines and classes, that all start with
MOST_SAY = 4  # times the average, and its inverse the least
COPIED = 0.99  # an IoU that only drawings from one source reach

Survey = Mapping[str, list[list[float]]]
"""For each rater, the sums of their errors in outline and class, and of an average rater's."""


def survey_chunk(chunk: Chunk) -> Survey:
    """The first of two rounds. Surveys add up."""
    from segfuse.data_sets.matching import Matching  # here, since it loads Numba

    sums = {rater: np.zeros((2, 2)) for _, versions in chunk.images for rater in versions}
    for _, versions in chunk.images:
        with suppress(InputError):  # the second round names it
            matching = Matching(versions, chunk.rules.options["iou_threshold"])
            for group in (group for group in matching.groups if len(group) > 2):
                drawings, count = [matching.drawings[each] for each in group], len(group)
                ious = np.array([[matching.iou(one, other) for other in group] for one in group])
                if np.count_nonzero(ious >= COPIED) > count:
                    continue
                differ = [[one.name != other.name for other in drawings] for one in drawings]
                distances = np.sum([1 - ious, differ], axis=2).T
                average = distances.mean(axis=0) / (count - 1) / 2
                errors = (distances - count * average) / (count - 2)
                for each, error in zip(drawings, errors, strict=True):
                    sums[each.rater] += error, average
    return {rater: each.tolist() for rater, each in sums.items()}


def pooled_reliability(raters: Iterable[str], surveys: Iterable[Survey]) -> dict[str, Reliability]:
    """The inverse of each rater's error, which stays near 1 until there is evidence."""
    sums = {rater: np.zeros((2, 2)) for rater in raters}
    for survey in surveys:
        for rater, each in survey.items():
            sums[rater] += each
    ratios = {r: (average + PRIOR) / (own.clip(0) + PRIOR) for r, (own, average) in sums.items()}
    return {
        rater: Reliability(*ratio.clip(1 / MOST_SAY, MOST_SAY).round(3).tolist())
        for rater, ratio in ratios.items()
    }
