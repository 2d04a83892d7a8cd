"""Selecting in a photo: find the object among the regions, and then look closely around it."""

from itertools import product

import cv2
import numpy as np

from segfuse.core.arrays import Bools, Floats, Indices, Ints
from segfuse.core.runs import Runs
from segfuse.methods.selection.features import SIDE, Cues, Features
from segfuse.methods.selection.networks import Weights, attention_of, grid_logits, region_logits
from segfuse.methods.selection.outline import Decision, Grid
from segfuse.methods.selection.prompt import Box, leaves_at, marked_leaves
from segfuse.methods.selection.scene import Scene
from segfuse.methods.selection.superpixels import Superpixels

REACH = 4  # steps of the grid that a mark is sure to change, unless its leaf has both kinds
SPECK = 0.01  # an island or a hole under this share of the object stays only if it is marked
NEAREST_FIRST = np.array(sorted(product((0, -1, 1), repeat=2), key=np.count_nonzero))


class LearnedModel:
    """The networks, set up for one photo."""

    def __init__(self, leaves: Runs, superpixels: Superpixels, weights: Weights) -> None:
        self._leaves, self._weights = leaves, weights
        self._scene = Scene(superpixels)
        self._attention = attention_of(self._scene.relations(), weights)

    def decide(self, include: Indices, exclude: Indices, box: Box | None) -> Decision:
        full, working, weights = self._leaves.shape, self._scene.runs.shape, self._weights
        box = box and box.scaled(full, working)
        features = Features(self._scene, Cues(self._reduced(include), self._reduced(exclude), box))
        guess = region_logits(features.of_prompt(), features.of_guess, self._attention, weights)
        window = features.window(guess)
        grid = Grid.over(window.scaled(working, full), SIDE, self._leaves)
        logits = grid_logits(features.of_grid(guess, window), grid.leaves, weights)
        logits = np.asarray(cv2.GaussianBlur(logits, (3, 3), 0), np.float32)

        has_inside, has_outside = (marked_leaves(self._leaves, each) for each in (include, exclude))
        reach = np.where(has_inside & has_outside, SIDE, REACH)[grid.leaves]
        speck = SPECK * np.count_nonzero(logits > 0)
        for marks, others in ((include, exclude), (exclude, include)):
            logits = _without_specks(logits, speck, grid.nearest(marks))
            logits = -self._obeying(logits, grid, marks, others, reach)
        is_heard = _is_core(grid.leaves)
        has_inside[grid.leaves[is_heard & (logits > 0)]] = True
        has_outside[grid.leaves[is_heard & (logits <= 0)]] = True
        return Decision(grid, logits, has_inside, has_outside)

    def _reduced(self, marks: Indices) -> Indices:
        """The working pixel of each mark. Beside an edge, it is one on the mark's own side."""
        full, working = self._leaves.shape, self._scene.runs.shape
        pixels, leaves = _rescaled(marks, full, working), leaves_at(self._leaves, marks)
        astray = np.flatnonzero(leaves_at(self._leaves, _rescaled(pixels, working, full)) != leaves)
        around = (pixels[astray, None] + NEAREST_FIRST).clip(0, np.subtract(working, 1))
        is_own = leaves_at(self._leaves, _rescaled(around, working, full)) == leaves[astray, None]
        pixels[astray] = around[np.arange(astray.size), is_own.argmax(axis=1)]
        return pixels

    def _obeying(
        self, logits: Floats, grid: Grid, marks: Indices, others: Indices, reach: Indices
    ) -> Floats:
        """Around a mark that the network missed, add its leaf, up to halfway to the other kind."""
        marks = marks[grid.window.holds(marks)]
        under, leaves = grid.nearest(marks), leaves_at(self._leaves, marks)
        is_missed = (logits[under] <= 0) & (grid.leaves[under] == leaves)
        if not is_missed.any():
            return logits
        disc = np.minimum(grid.distances_from(others), reach)
        disc -= grid.distances_from(marks[is_missed])
        is_open = np.isin(grid.leaves, leaves[is_missed]) & (logits <= 0)
        return np.where(is_open, disc.clip(-1), logits).astype(np.float32)


def _without_specks(logits: Floats, least: float, marked: tuple[Indices, Indices]) -> Floats:
    """Turn the small islands above 0 that have no mark."""
    islands = np.asarray(cv2.connectedComponents((logits > 0).view(np.uint8))[1], np.int32)
    is_speck = np.bincount(islands.ravel()) < least
    is_speck[0] = is_speck[islands[marked]] = False
    return np.where(is_speck[islands], -logits, logits)


def _is_core(leaves: Ints) -> Bools:
    """The points off their leaf's rim, or all of a leaf that is only rim.

    If these alone speak for a leaf, an outline within one step of its border moves onto that.
    """
    ids, cross = leaves.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    is_inner = cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, cross) == 0
    return is_inner | (np.bincount(leaves.ravel(), is_inner.ravel()) == 0)[leaves]


def _rescaled(pixels: Indices, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> Indices:
    """The pixel under each one's centre, once their picture has another shape."""
    return (2 * pixels + 1) * new_shape // shape // 2
