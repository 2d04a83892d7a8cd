"""Selecting in a photo: find the object among the regions, and then look closely around it."""

import numpy as np

from segfuse.core.arrays import Floats, Indices
from segfuse.core.runs import Runs
from segfuse.methods.selection.features import SIDE, Cues, Features
from segfuse.methods.selection.networks import (
    Weights,
    attention_of,
    grid_logits,
    region_logits,
    sigmoid,
)
from segfuse.methods.selection.outline import Decision, Grid
from segfuse.methods.selection.prompt import Box, leaves_at, marked_leaves
from segfuse.methods.selection.scene import Scene
from segfuse.methods.selection.superpixels import Superpixels

REACH = 4  # steps of the grid that a mark is sure to change, unless its leaf has both kinds


class LearnedModel:
    """The networks, set up for one photo."""

    def __init__(self, leaves: Runs, superpixels: Superpixels, weights: Weights) -> None:
        self._leaves, self._weights = leaves, weights
        self._scene = Scene(superpixels)
        self._attention = attention_of(self._scene.relations, weights)

    def decide(self, include: Indices, exclude: Indices, box: Box | None) -> Decision:
        full, working = self._leaves.shape, self._scene.runs.shape
        on, off = ((2 * each + 1) * working // full // 2 for each in (include, exclude))
        features = Features(self._scene, Cues(on, off, box and box.scaled(full, working)))
        coarse = region_logits(features.of_regions(), self._attention, self._weights)
        shares = sigmoid(coarse)
        window = features.window(shares)

        grid = Grid.over(window.scaled(working, full), SIDE, self._leaves)
        logits = grid_logits(features.of_grid(coarse, shares, window), grid.leaves, self._weights)
        has_include, has_exclude = (marked_leaves(self._leaves, e) for e in (include, exclude))
        reach = np.where(has_include & has_exclude, SIDE, REACH)[grid.leaves]
        logits = self._obeying(logits, grid, include, exclude, reach)
        logits = -self._obeying(-logits, grid, exclude, include, reach)
        has_include[grid.leaves[logits > 0]] = has_exclude[grid.leaves[logits <= 0]] = True
        return Decision(grid, logits, has_include, has_exclude)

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
