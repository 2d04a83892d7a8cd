"""Which of the raters' drawings on one image are of the same object."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from segfuse.core.mask_stack import MaskStack
from segfuse.core.masks import Mask
from segfuse.data_sets.task import Versions
from segfuse.inputs.data_sets import check_sizes, masks_of

OTHER_CLASS = 0.6  # what is left of an IoU if the classes differ
WITHIN = 0.7  # the share of a part that lies in its whole, and of the whole that parts cover
LARGEST_PART = 0.8  # of the whole. A larger one is the same object, beside a scrap


class Drawing(NamedTuple):
    """One rater's object."""

    rater: str
    place: int
    """Among that rater's objects on the image."""
    mask: Mask
    name: str
    score: float | None
    is_crowd: bool


class Split(NamedTuple):
    """One rater's drawing, and those into which another rater divides it."""

    whole: int
    parts: tuple[int, ...]


class Matching:
    """Drawings are numbered by their content, so that no rater's name or place settles a tie."""

    def __init__(self, versions: Versions, threshold: float) -> None:
        check_sizes(versions)
        self.drawings, self.threshold = sorted(_drawings(versions), key=_content), threshold
        self.stack = MaskStack.of([each.mask for each in self.drawings])
        first, second, shared, iou = (each.tolist() for each in self.stack.overlaps())
        pairs = list(zip(first, second, strict=True))
        self._shared: dict[tuple[int, int], int] = dict(zip(pairs, shared, strict=True))
        self._iou: dict[tuple[int, int], float] = dict(zip(pairs, iou, strict=True))
        self._iou |= dict.fromkeys(self._empty_pairs(), 1.0)

    def iou(self, one: int, other: int) -> float:
        return self._iou.get((one, other) if one < other else (other, one), float(one == other))

    @cached_property
    def groups(self) -> list[list[int]]:
        """Average linkage, the closest drawings first, with at most one drawing from each rater."""
        affinities = self._affinities()
        group_of = [[number] for number in range(len(self.drawings))]
        for (one, other), affinity in sorted(affinities.items(), key=lambda e: (-e[1], e[0])):
            if affinity < self.threshold:
                break
            here, there = group_of[one], group_of[other]
            if here is there:
                continue
            joined = sorted(here + there)
            if len({self.drawings[each].rater for each in joined}) < len(joined):
                continue
            across = [affinities.get((min(a, b), max(a, b)), 0.0) for a in here for b in there]
            if sum(across) >= self.threshold * len(across):
                for each in joined:
                    group_of[each] = joined
        return [group for number, group in enumerate(group_of) if group[0] == number]

    @cached_property
    def splits(self) -> list[Split]:
        """Where one rater has an object, and another only several of its class that make it up."""
        areas = self.stack.areas.tolist()
        inside, drawn_too = defaultdict[tuple[int, str], list[int]](list), set()
        for (one, other), shared in self._shared.items():
            here, there = self.drawings[one], self.drawings[other]
            if here.name != there.name or here.is_crowd or there.is_crowd:
                continue
            part, whole = sorted((one, other), key=areas.__getitem__)
            if self._iou[one, other] > LARGEST_PART:
                drawn_too |= {(one, there.rater), (other, here.rater)}
            elif here.rater != there.rater and shared >= WITHIN * areas[part]:
                inside[whole, self.drawings[part].rater].append(part)
        found = (
            Split(whole, tuple(sorted(parts)))
            for (whole, rater), parts in sorted(inside.items())
            if len(parts) > 1 and (whole, rater) not in drawn_too
        )
        return [each for each in found if self._is_divided(each)]

    def _empty_pairs(self) -> Iterator[tuple[int, int]]:
        """Drawings too thin to cover a pixel are matched by their class and their order."""
        seen, alike = Counter[tuple[str, str]](), defaultdict(list)
        for number in np.flatnonzero(self.stack.areas == 0).tolist():
            each = self.drawings[number]
            alike[each.name, seen[each.rater, each.name]].append(number)
            seen[each.rater, each.name] += 1
        return (pair for numbers in alike.values() for pair in combinations(numbers, 2))

    def _is_divided(self, split: Split) -> bool:
        """Whether the parts lie side by side, and cover the whole."""
        masks = [self.drawings[each].mask for each in (split.whole, *split.parts)]
        both = MaskStack.of(masks).unions(np.arange(len(masks)).clip(max=1), 2)
        parts = self.stack.areas[list(split.parts)].sum()
        covered = both.overlaps().shared.sum()
        return bool(covered >= WITHIN * both.areas[0] and both.areas[1] >= LARGEST_PART * parts)

    def _affinities(self) -> dict[tuple[int, int], float]:
        apart = set(_pairs_of(self.splits))
        affinities = {}
        for pair, iou in self._iou.items():
            one, other = self.drawings[pair[0]], self.drawings[pair[1]]
            if one.rater != other.rater and one.is_crowd == other.is_crowd and pair not in apart:
                affinities[pair] = iou if one.name == other.name else OTHER_CLASS * iou
        return affinities


def _pairs_of(splits: Sequence[Split]) -> Iterator[tuple[int, int]]:
    for whole, parts in splits:
        yield from ((min(whole, part), max(whole, part)) for part in parts)


def _drawings(versions: Versions) -> Iterator[Drawing]:
    for rater, image in versions.items():
        for place, (each, mask) in enumerate(
            zip(image.objects, masks_of(rater, image), strict=True)
        ):
            yield Drawing(rater, place, mask, each.name, each.score, each.is_crowd)


def _content(drawing: Drawing) -> tuple[Any, ...]:
    return drawing.mask.counts.tobytes(), drawing.name, drawing.score or 0, drawing.place
