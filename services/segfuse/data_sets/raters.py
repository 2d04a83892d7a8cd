"""Each rater's reliability and bias, and the agreement of all, pooled over the images.

A rater is compared with the others who had the image, so no figure depends on the quorum.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median, multimode
from typing import Any

from segfuse.data_sets.records import FusedImage, FusedObject, Vote


@dataclass
class RaterTally:
    images: int = 0
    objects: int = 0
    ious: list[float] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    expected: int = 0
    """Objects that at least half of the others drew."""
    missed: int = 0
    judged: int = 0
    """Own objects, on images that others had too."""
    alone: int = 0
    classes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the others' class and the rater's own."""
    splits: int = 0
    merges: int = 0

    def figures(self) -> dict[str, Any]:
        confused = {pair: count for pair, count in self.classes.items() if pair[0] != pair[1]}
        worst = max(sorted(confused), key=confused.__getitem__, default=None)
        return {
            "images": self.images,
            "objects": self.objects,
            "iou": round(fmean(self.ious), 4) if self.ious else None,
            "size": round(median(self.sizes), 4) if self.sizes else None,
            "missed": _share(self.missed, self.expected),
            "extra": _share(self.alone, self.judged),
            "other_class": _share(sum(confused.values()), self.classes.total()),
            "confuses": worst and worst[0],
            "with": worst and worst[1],
            "times": worst and confused[worst],
            "splits": self.splits,
            "merges": self.merges,
        }

    def add_vote(self, vote: Vote, others: Sequence[Vote]) -> None:
        self.ious.append(vote.iou)
        if area := median(each.area for each in others):
            self.sizes.append(vote.area / area)
        names = multimode(each.name for each in others)
        if len(names) == 1 or vote.name in names:
            self.classes[vote.name if vote.name in names else names[0], vote.name] += 1


def rater_tallies(images: Iterable[FusedImage]) -> dict[str, RaterTally]:
    tallies = defaultdict[str, RaterTally](RaterTally)
    for image in images:
        for rater in image.raters:
            tallies[rater].images += 1
        for each in image.objects:
            _add_object(tallies, image, each)
    return tallies


def object_alpha(images: Iterable[FusedImage]) -> float | None:
    """Krippendorff's alpha of the objects' classes, in which "not drawn" is a class too."""
    totals, agreeing = Counter[str | None](), 0.0
    for image in (image for image in images if len(image.raters) > 1):
        for each in image.objects:
            values = Counter[str | None](vote.name for vote in each.votes)
            values[None] = len(image.raters) - len(each.votes)
            totals.update(values)
            agreeing += sum(n * (n - 1) for n in values.values()) / (len(image.raters) - 1)
    return _alpha(agreeing, totals)


def pixel_alpha(images: Iterable[FusedImage]) -> float | None:
    """The same of whether a pixel lies in some object."""
    totals, agreeing = Counter[bool](), 0.0
    for image in (image for image in images if len(image.raters) > 1):
        (pixels, covered, by_pairs), count = image.coverage, len(image.raters)
        totals.update({True: covered, False: count * pixels - covered})
        agreeing += count * pixels - 2 * (covered - 2 * by_pairs / (count - 1))
    return _alpha(agreeing, totals)


def _alpha(agreeing: float, totals: Mapping[Any, int]) -> float | None:
    """From the trace and the margins of the coincidence matrix. None if all values are one."""
    count = sum(totals.values())
    expected = count**2 - sum(each**2 for each in totals.values())
    return round(1 - (count - 1) * (count - agreeing) / expected, 4) if expected else None


def _add_object(tallies: Mapping[str, RaterTally], image: FusedImage, each: FusedObject) -> None:
    def raters_of(numbers: Sequence[int]) -> set[str]:
        return {vote.rater for number in numbers for vote in image.objects[number].votes}

    drawn_by = {vote.rater for vote in each.votes}
    splitters, mergers = raters_of(each.parts) - drawn_by, raters_of(each.wholes) - drawn_by
    saw_it, others = drawn_by | splitters | mergers, len(image.raters) - 1
    for rater in image.raters if others else ():
        if 2 * len(drawn_by - {rater}) >= others:
            tallies[rater].expected += 1
            tallies[rater].missed += rater not in saw_it
    for rater in splitters if len(splitters) <= len(drawn_by) else ():
        tallies[rater].splits += 1
    for vote in each.votes:
        tally = tallies[vote.rater]
        tally.objects += 1
        tally.judged += others > 0
        tally.alone += others > 0 and len(saw_it) == 1
        tally.merges += len(splitters) >= len(drawn_by)
        if len(each.votes) > 1:
            tally.add_vote(vote, [other for other in each.votes if other is not vote])


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
