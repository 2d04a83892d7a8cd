"""Fusing one image: each group of drawings gets a class, a mask, a score, and a place or none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import fsum

import numpy as np

from segfuse.core.arrays import Doubles
from segfuse.core.masks import Mask
from segfuse.data_sets.matching import Drawing, Matching
from segfuse.data_sets.outline import fused_outline
from segfuse.data_sets.records import Dispute, FusedImage, FusedObject, Vote
from segfuse.data_sets.task import Rules, Versions
from segfuse.io import rle
from segfuse.io.annotations import Annotation, traced

AS_DRAWN = 0.98  # the IoU with the fused mask from which a rater's own shape stands for it
DISPUTED_OUTLINE = 0.7  # a drawing with less IoU is worth a look
LEAST_SAY = 0.01  # of a drawing, whatever its score
DIGITS = 9  # to which weights are compared


def fuse_image(name: str, versions: Versions, rules: Rules) -> FusedImage:
    ballot = _Ballot(versions, rules)
    objects = tuple(map(ballot.fused_object, range(len(ballot.groups))))
    return FusedImage(name, tuple(versions), objects, ballot.coverage())


class _Ballot:
    def __init__(self, versions: Versions, rules: Rules) -> None:
        self.rules, self.image = rules, replace(next(iter(versions.values())), objects=())
        self.weights = {rater: rules.weights[rater] for rater in versions}
        self.matching = Matching(versions, rules.options["iou_threshold"])
        self.drawings = self.matching.drawings
        # In the raters' own order, which in some tools says what lies on top.
        self.groups = sorted(
            self.matching.groups,
            key=lambda group: sum(self.drawings[each].place for each in group) / len(group),
        )
        self.drawn_by = [{self.drawings[each].rater for each in group} for group in self.groups]

        group_of = {each: number for number, group in enumerate(self.groups) for each in group}
        self.parts, self.wholes = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
        self.splitters = defaultdict[int, set[str]](set)
        for drawing, pieces in self.matching.splits:
            whole, rater = group_of[drawing], self.drawings[pieces[0]].rater
            if rater not in self.drawn_by[whole]:
                self.splitters[whole].add(rater)
                for part in map(group_of.__getitem__, pieces):
                    self.parts[whole].add(part)
                    self.wholes[part].add(whole)

    def fused_object(self, number: int) -> FusedObject:
        group = self.groups[number]
        drawings = [self.drawings[each] for each in group]
        says = [
            self.weights[each.rater] * max(self._confidence(each), LEAST_SAY) for each in drawings
        ]
        name = self._class(drawings, says)
        mask, ious = self._mask(group, says)
        score = self._score(drawings, name, ious)
        least = self.rules.options["min_score"]
        is_kept = self._is_quorate(number) and (least is None or round(score - least, DIGITS) >= 0)

        areas = self.matching.stack.areas
        votes = [
            Vote(each.rater, each.place, each.name, round(iou, 4), int(areas[member]))
            for member, each, iou in zip(group, drawings, ious, strict=True)
        ]
        closest = max(votes, key=lambda vote: (vote.iou, vote.name == name))
        votes.sort(key=lambda vote: vote.rater)
        is_new = closest.iou < AS_DRAWN
        return FusedObject(
            name,
            score if self.rules.has_scores else None,
            is_kept,
            mask.box,
            tuple(votes),
            self._disagreement(drawings, name, ious),
            self._disputes(number, votes),
            tuple(sorted(self.parts[number])),
            tuple(sorted(self.wholes[number])),
            rle.compress(mask.counts) if is_new else votes.index(closest),
            self._polygons(mask, drawings[0].is_crowd) if is_new and is_kept else (),
        )

    def coverage(self) -> tuple[int, int, int]:
        numbers = {rater: number for number, rater in enumerate(self.weights)}
        owners = np.array([numbers[each.rater] for each in self.drawings], np.int64)
        covered = self.matching.stack.unions(owners, len(numbers))
        pixels = self.image.height * self.image.width
        return pixels, int(covered.areas.sum()), int(covered.overlaps().shared.sum())

    def _confidence(self, drawing: Drawing) -> float:
        """A person stands by an object, whatever score it came with."""
        return _score(drawing) if drawing.rater in self.rules.models else 1.0

    def _class(self, drawings: Sequence[Drawing], says: Sequence[float]) -> str:
        """By vote. A tie goes to the more reliable raters, or else to the first name."""
        tally, trust = defaultdict[str, float](float), defaultdict[str, float](float)
        for each, say in zip(drawings, says, strict=True):
            tally[each.name] += say
            trust[each.name] += self.rules.reliability[each.rater].classes
        return max(sorted(tally), key=lambda n: (round(tally[n], DIGITS), round(trust[n], DIGITS)))

    def _mask(self, group: Sequence[int], says: Sequence[float]) -> tuple[Mask, list[float]]:
        """The fused mask, and each drawing's IoU with it. One that a majority drew alike stays."""
        drawings, iou = [self.drawings[each] for each in group], self.matching.iou
        alike = defaultdict[int, float](float)
        for member, drawing in zip(group, drawings, strict=True):
            alike[next(each for each in group if iou(each, member) == 1)] += self.weights[
                drawing.rater
            ]
        leader = max(alike, key=alike.__getitem__)
        if round(2 * alike[leader] - sum(alike.values()), DIGITS) > 0 or not any(says):
            return self.drawings[leader].mask, [iou(leader, each) for each in group]

        shares = np.array(says) * [self.rules.reliability[each.rater].outlines for each in drawings]
        height, width = self.image.height, self.image.width
        members = np.array(group, np.int64)
        counts, ious = fused_outline(self.matching.stack, members, shares / shares.sum(), width)
        return Mask(height, width, counts), ious.tolist()

    def _score(self, drawings: Sequence[Drawing], name: str, ious: Sequence[float]) -> float:
        """The mean over all raters, of whom one who did not draw it gives 0.

        A model's score counts as far as its mask and class agree, since that is what AP ranks by.
        """
        total = fsum(self.weights.values()) or 1
        if not self.rules.has_scores:
            return fsum(self.weights[each.rater] for each in drawings) / total
        unit = max(abs(_score(each)) for each in drawings) or 1  # so that equal scores stay exact
        terms = (
            self.weights[each.rater]
            * (_score(each) / unit)
            * iou
            * (1 if each.name == name else 0.5)
            for each, iou in zip(drawings, ious, strict=True)
        )
        return unit * (fsum(terms) / total)

    def _is_quorate(self, number: int) -> bool:
        drawn_by, quorum = self.drawn_by[number], self.rules.quorum
        if quorum:
            voters = {rater for rater, weight in self.weights.items() if weight}
            return len(drawn_by & voters) >= max(min(quorum, len(voters)), 1)

        # Raters who differ on dividing a thing agree that it is there, and it is kept only once.
        half, own = self._weight(self.weights) / 2, self._weight(drawn_by)
        if own > half or not own:
            return bool(own)
        if self._is_divided(number) or not all(map(self._is_divided, self.wholes[number])):
            return False
        others = [self.splitters[number], *(self.drawn_by[each] for each in self.wholes[number])]
        return self._weight(drawn_by.union(*others)) >= half

    def _is_divided(self, whole: int) -> bool:
        return self._weight(self.splitters[whole]) >= self._weight(self.drawn_by[whole])

    def _weight(self, raters: Iterable[str]) -> float:
        shares = fsum(map(self.weights.__getitem__, raters)) / (fsum(self.weights.values()) or 1)
        return round(shares, DIGITS)

    def _disagreement(self, drawings: Sequence[Drawing], name: str, ious: Sequence[float]) -> float:
        """How far the raters are from the object, or from leaving it out if that is nearer."""
        agreed = sum(iou for each, iou in zip(drawings, ious, strict=True) if each.name == name)
        share = min(len(self.weights) - agreed, len(drawings)) / len(self.weights)
        return round(share * min(max(0.0, *map(self._confidence, drawings)), 1.0), 4)

    def _disputes(self, number: int, votes: Sequence[Vote]) -> tuple[Dispute, ...]:
        rivals = (self.drawn_by[each] for each in self.wholes[number])
        saw_it = self.drawn_by[number].union(self.splitters[number], *rivals)
        found: dict[Dispute, object] = {
            "presence": len(saw_it) < len(self.weights),
            "class": len({vote.name for vote in votes}) > 1,
            "split": self.parts[number],
            "merge": self.wholes[number],
            "outline": min(vote.iou for vote in votes) < DISPUTED_OUTLINE,
        }
        return tuple(dispute for dispute, is_there in found.items() if is_there)

    def _polygons(self, mask: Mask, is_crowd: bool) -> tuple[Doubles, ...]:
        """As the result's format will have it, since tracing polygons is much of the work."""
        image = replace(self.image, objects=[Annotation(mask, "", is_crowd=is_crowd)])
        (drawn,) = traced(image, self.rules.target).objects
        return tuple(drawn.polygons)


def _score(drawing: Drawing) -> float:
    return 1.0 if drawing.score is None else drawing.score
