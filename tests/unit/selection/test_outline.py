"""Drawing a mask on runs, against doing so pixel by pixel."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from segfuse import Mask
from segfuse.core import Runs
from segfuse.methods import coco_mask
from segfuse.methods.selection.outline import OTHER_LEAF, Decision, Grid, draw
from segfuse.methods.selection.prompt import Box, Strokes

NO_MARKS = Strokes(np.empty(0, int), np.empty(0, int))


def upsampled(decision, leaves):
    """Each pixel's logit: the four around it, weighted by nearness and by trust."""
    grid = decision.grid
    rows, columns = (
        np.array([np.interp(np.arange(size), places, unit) for unit in np.eye(places.size)])
        for size, places in zip(leaves.shape, (grid.y, grid.x), strict=True)
    )
    trust = np.where(grid.leaves[..., None, None] == leaves, 1, OTHER_LEAF)
    return np.einsum("iy,jx,ij,ijyx->yx", rows, columns, decision.logits, trust)


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 24]))
def test_a_divided_leaf_takes_the_logits_of_its_own_points(seed, side):
    random = np.random.default_rng(seed)
    leaves = random.integers(6, size=(5, 6), dtype=np.int32).repeat(7, axis=0).repeat(9, axis=1)
    window = Box(*random.integers(0, 12, 2), *random.integers((20, 20), (36, 55)))
    runs = Runs.encode(leaves)
    logits = random.normal(size=(side, side)).astype(np.float32)
    decision = Decision(Grid.over(window, side, runs), logits, *random.random((2, 6)) < 0.7)

    is_divided = (decision.has_inside == decision.has_outside)[leaves]
    whole = np.where(is_divided, upsampled(decision, leaves) > 0, decision.has_inside[leaves])
    expected = np.zeros(leaves.shape, np.int32)
    expected[window.window] = (whole & (leaves > 0))[window.window]
    drawn = draw(decision, runs, window, NO_MARKS, NO_MARKS)
    assert np.array_equal(drawn.decode(), expected)
    assert np.array_equal(drawn.bounds, Runs.encode(expected).bounds)


@given(
    st.integers(0, 2**32), st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.5, 0.9, 1])
)
def test_runs_along_rows_become_cocos_runs_down_columns(seed, height, width, share):
    inside = np.random.default_rng(seed).random((height, width)) < share
    mask = coco_mask(Runs.encode(inside.view(np.uint8)))
    assert mask.counts.tolist() == Mask.of(inside).counts.tolist()
