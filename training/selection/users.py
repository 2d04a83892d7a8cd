"""Simulated users, who start with a click, a box or a scribble, and then mend the worst error."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Floats, Indices
from segfuse.methods.selection.features import Cues
from segfuse.methods.selection.prompt import Box
from training.selection.cases import Case

STARTS = {"click": 0.4, "box": 0.54, "scribble": 0.06}
PATIENCE = {"click": 0.88, "box": 0.3, "scribble": 0.5}  # the chance of going on after a mask
CONTENT = 0.94  # the IoU at which a user stops
MOST_MARKS = 20
CARELESS = 0.25  # the share of users who do not aim at the middle
ROUGH = 0.35  # the share who want a polygon, and not the exact outline
PARTIAL, SEVERAL = 0.04, 0.05  # the shares who want half an object, or two objects


class User:
    def __init__(self, case: Case, random: np.random.Generator) -> None:
        self._random, self._marks = random, 0
        first, second = (
            case.objects[each] for each in random.choice(len(case.objects), 2, p=case.weights)
        )
        boxed = first.decode() > 0
        if random.random() < ROUGH:
            boxed = _roughened(boxed, random)
        if random.random() < PARTIAL:
            boxed = self._part_of(boxed)
        self.wanted = boxed | (second.decode() > 0) if random.random() < SEVERAL else boxed
        self._start = str(random.choice(list(STARTS), p=list(STARTS.values())))
        self._is_careless = random.random() < CARELESS
        nothing = np.empty((0, 2), np.intp)
        self.cues = Cues(nothing, nothing, self._box(boxed) if self._start == "box" else None)
        if self._start != "box":
            self._mend(np.zeros_like(self.wanted))
        if self._start == "scribble" and random.random() < 0.7:
            self.cues = self.cues._replace(exclude=self._scribble(_depths(~self.wanted).clip(0, 9)))

    def react(self, mask: Bools) -> bool:
        """Add a mark, or say that this user is done."""
        iou = np.count_nonzero(mask & self.wanted) / np.count_nonzero(mask | self.wanted)
        if (
            iou > CONTENT
            or self._marks >= MOST_MARKS
            or self._random.random() > PATIENCE[self._start]
        ):
            return False
        self._mend(mask)
        return True

    def _mend(self, mask: Bools) -> None:
        window = _bounds(mask | self.wanted).window
        wanted, mask = self.wanted[window], mask[window]
        missed, extra = _depths(wanted & ~mask), _depths(mask & ~wanted)
        kind, depths = ("include", missed) if missed.max() >= extra.max() else ("exclude", extra)
        if self._start == "scribble":
            points = self._scribble(depths)
        else:
            least = depths.max() * (0.3 if self._is_careless else 0.95)
            points = self._any_of(depths >= least, 1)
        marks = self.cues._asdict()
        marks[kind] = np.vstack([marks[kind], points + np.array([side.start for side in window])])
        self.cues, self._marks = Cues(**marks), self._marks + 1

    def _scribble(self, depths: Floats) -> Indices:
        """A line through a few points, where it lies well within an area."""
        allowed, canvas = depths >= 0.3 * depths.max(), np.zeros(depths.shape, np.uint8)
        corners = self._any_of(allowed, int(self._random.integers(2, 6)))[:, ::-1]
        cv2.polylines(canvas, [corners.astype(np.int32)], False, (1,))
        return np.argwhere(canvas & allowed)

    def _part_of(self, mask: Bools) -> Bools:
        """All that is nearer to one of its pixels than to another, whatever the edges say."""
        one, other = self._any_of(mask, 2)
        y, x = (np.arange(side) for side in mask.shape)
        down, across = one - other
        part = mask & (down * y[:, None] + across * x >= (one @ one - other @ other) / 2)
        return part if part.mean() > 0.002 else mask

    def _any_of(self, pixels: Bools, count: int) -> Indices:
        chosen = self._random.choice(np.flatnonzero(pixels), count)
        return np.column_stack(np.divmod(chosen, pixels.shape[1]))

    def _box(self, mask: Bools) -> Box:
        """Tight, or a little off like a detector's, or loose like one that is dragged."""
        low, high = np.reshape(_bounds(mask), (2, 2))
        mean, spread = self._random.choice([(0, 0), (0, 0.03), (0.07, 0.06)], p=[0.8, 0.1, 0.1])
        before, after = self._random.normal(mean, spread, (2, 2)).clip(-0.1) * (high - low)
        corners = np.clip([low - before, high + after], 0, self.wanted.shape).round()
        return Box(*corners.astype(int).ravel().tolist())


def _roughened(mask: Bools, random: np.random.Generator) -> Bools:
    """As if drawn with few corners, and across narrow gaps."""
    gap = int(random.integers(0, 5)) * 2 + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (gap, gap))
    closed = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc)
    outlines, _ = cv2.findContours(closed, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    slack = random.uniform(0.005, 0.025) * np.sqrt(np.count_nonzero(mask))
    polygons = [cv2.approxPolyDP(outline, slack, True) for outline in outlines]
    return cv2.fillPoly(np.zeros_like(closed), polygons, (1,)) > 0


def _bounds(mask: Bools) -> Box:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(y, x, y + height, x + width)


def _depths(area: Bools) -> NDArray[Any]:
    framed = cv2.copyMakeBorder(area.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return cv2.distanceTransform(framed, cv2.DIST_L2, 3)[1:-1, 1:-1]
