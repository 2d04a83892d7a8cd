"""Telling a model's scores from those that people's work keeps of the predictions it started from.

A model's doubtful objects are kept, and ranked last. A prediction that one person overlooked and
the others deleted must lose the vote, whatever its score.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from segfuse.io.annotations import DataSet


def has_scores(data_set: DataSet) -> bool:
    """Whether at least half of its objects have one."""
    scores = [score for *_, score in _scored(data_set)]
    return 2 * scores.count(None) <= len(scores)


def models_among(data_sets: Sequence[DataSet]) -> list[str]:
    """The raters whose scores are their own. Some tools give people's work a score of 1."""
    found = [set(_scored(each)) for each in data_sets]
    if not any(score not in (1, None) for own in found for *_, score in own):
        return []
    holders = Counter(each for own in found for each in own)

    def is_model(data_set: DataSet, own: set[tuple[str, str, float | None]]) -> bool:
        if data_set.format in ("labelme", "cvat"):
            return False
        if data_set.format in ("coco", "coco-panoptic"):  # which tools and models both write
            shared = sum(holders[each] > 1 for each in own)
            return 2 * shared <= len(own) and all(score is not None for *_, score in own)
        return has_scores(data_set)

    return [each.rater for each, own in zip(data_sets, found, strict=True) if is_model(each, own)]


def _scored(data_set: DataSet) -> Iterator[tuple[str, str, float | None]]:
    images = data_set.images.items()
    return ((name, each.name, each.score) for name, image in images for each in image.objects)
