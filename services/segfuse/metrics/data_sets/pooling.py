"""From the pooled counts of each class to its scores, and their means."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from segfuse.metrics.instances import InstanceCounts

Fields = dict[str, Any]
"""Some of the fields of `DataSetScores`."""

COUNTS = InstanceCounts._fields[:3]


def pixel_scores(shared: float, both: float) -> Fields:
    """From the pixels that a class has in the result and the truth, and the sum of its areas."""
    return {"iou": shared / (both - shared), "dice": 2 * shared / both} if both else {}


def object_scores(counts: InstanceCounts) -> Fields:
    scores = {"pq": counts.pq, "sq": counts.sq, "rq": counts.f1}
    return scores | {name: int(getattr(counts, name)) for name in COUNTS}


def over_classes(classes: Mapping[str, Fields]) -> Fields:
    """Each score's mean, and each count's sum, over the classes that have it."""
    names = {name for scores in classes.values() for name in scores}
    return {
        name: (sum if name in COUNTS else fmean)([e[name] for e in classes.values() if name in e])
        for name in names
    }
