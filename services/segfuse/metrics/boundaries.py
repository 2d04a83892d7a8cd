"""Boundary precision and recall by one-to-one matching (Martin, Fowlkes and Malik 2004)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import Bools, Ints, Labels
from segfuse.metrics.matching import NOBODY, match
from segfuse.metrics.pixel_index import PaddedGrid, PixelIndex
from segfuse.metrics.thinning import thin

TOLERANCE = 0.0075  # of the image's diagonal


class BoundaryCounts(NamedTuple):
    """Counts of boundary pixels. They add up over annotators and over images."""

    recalled: int
    true: int
    precise: int
    found: int

    @property
    def precision(self) -> float | None:
        return self.precise / self.found if self.found else None

    @property
    def recall(self) -> float | None:
        return self.recalled / self.true if self.true else None

    @property
    def f(self) -> float | None:
        if not self.precise:
            return 0.0 if self.found or self.true else None
        return 2 / (self.found / self.precise + self.true / self.recalled)


def boundary_of(labels: Labels, valid: Bools | None = None) -> Bools:
    """The pixels at whose lower right corner different regions meet. Only valid pixels count."""
    across, down = labels[:, 1:] != labels[:, :-1], labels[1:] != labels[:-1]
    if valid is not None:
        across &= valid[:, 1:] & valid[:, :-1]
        down &= valid[1:] & valid[:-1]
    boundary = np.zeros(labels.shape, bool)
    boundary[:, :-1] = across
    boundary[:-1, :-1] |= across[1:]
    boundary[:-1] |= down
    return boundary if valid is None else boundary & valid


def count_matches(boundary: Bools, truths: Sequence[Ints]) -> BoundaryCounts:
    """Thin a boundary, and match it to each annotator's. A pixel is precise if it matches any."""
    found = thin(boundary)
    index = PixelIndex.of(
        found, PaddedGrid.of(boundary.shape, TOLERANCE * math.hypot(*boundary.shape))
    )
    precise = np.zeros(len(found), bool)
    recalled = 0
    for truth in truths:
        matched = match(index, truth) != NOBODY
        precise |= matched
        recalled += int(np.count_nonzero(matched))
    return BoundaryCounts(recalled, sum(map(len, truths)), int(precise.sum()), len(found))
