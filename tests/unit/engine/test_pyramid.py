"""Pictures whose working image would hide what is plain to see."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import segfuse
from segfuse._runtime.jit import read_only
from segfuse.image.interpolation import interpolate
from tests.unit.engine.naive import blobs, seeds, shapes


def disc(shape, radius):
    y, x = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(y - shape[0] / 2, x - shape[1] / 2) - radius


@pytest.mark.parametrize(
    ("ground", "figure"),
    [((255,) * 3, (255, 210, 210)), ((255,) * 3, (208,) * 3), ((5,) * 3, (40,) * 3)],
)
@pytest.mark.parametrize("method", ["fmbfm", "hierarchy"])
def test_a_faint_disc_is_found(method, ground, figure):
    inside = disc((240, 320), 70) < 0
    rgb = np.where(inside[..., None], figure, ground).astype(np.uint8)
    assert_array_equal(segfuse.segment(rgb, method).labels, 1 + inside)


def test_a_dark_photo_keeps_its_regions(photo):
    image = segfuse.read_image(photo)
    bright, dark = (segfuse.segment(each, "fmbfm").labels for each in (image, image // 5))
    assert segfuse.evaluate(dark, [bright]).pri > 0.8


@pytest.mark.parametrize("method", ["fmbfm", "hierarchy"])
def test_a_small_icon_on_a_transparent_canvas_keeps_its_regions(method):
    rgba = np.zeros((1000, 1000, 4), np.uint8)
    rgba[400:460, 400:440], rgba[400:460, 440:480] = (255, 0, 0, 255), (0, 0, 255, 255)
    labels = segfuse.segment(rgba, method).labels
    assert np.bincount(labels.ravel())[1:].tolist() == [2400, 2400]


@pytest.mark.parametrize("method", ["fmbfm", "hierarchy"])
def test_an_error_at_the_working_size_does_not_grow_with_the_levels(method):
    distance = disc((3000, 4000), 900)
    noise = 20 * np.random.default_rng(0).standard_normal(distance.shape, np.float32)
    grey = (np.where(distance < 0, 200, 50) + noise).clip(0, 255).astype(np.uint8)
    wrong = segfuse.segment(grey, method).labels != 1 + (distance < 0)
    assert np.abs(distance[wrong]).max(initial=0) <= 3


@settings(max_examples=12)
@given(seeds, st.integers(0, 3))
def test_a_hierarchy_is_enlarged_onto_the_exact_edge(seed, kind):
    random = np.random.default_rng(seed)
    shape = random.integers(520, 1500, 2)
    y, x = np.indices(shape) / shape[:, None, None]
    box = (abs(x - 0.4) < 0.2) & (abs(y - 0.5) < 0.27)
    inside = [x + y / 2 > 0.7, disc(shape, 200) < 0, box, y > 0.3 + 0.1 * np.sin(15 * x)][kind]
    ground = random.integers(130, size=3)
    rgb = np.uint8([ground, ground + random.integers(25, 125, 3)])[1 * inside]
    assert_array_equal(segfuse.segment(rgb, "hierarchy").labels, 1 + inside)

    rgb += random.integers(2, size=rgb.shape, dtype=np.uint8)  # no longer flat, so it is estimated
    wrong = segfuse.segment(rgb, "hierarchy").labels != 1 + inside
    assert wrong.sum() <= 10


@settings(max_examples=20)
@given(seeds, shapes, st.floats(1, 2.5), st.sampled_from([1.0, 200.0]))
def test_interpolation_gives_each_pixel_its_cheapest_rival(seed, shape, step, pull):
    random, coarse = np.random.default_rng(seed), blobs(seed, shape)
    size = tuple(round(side * step) for side in shape)
    small, large = (random.integers(256, size=(*s, 3), dtype=np.uint8) for s in (shape, size))
    under = [(2 * np.arange(n) + 1) * k // (2 * n) for n, k in zip(size, shape, strict=True)]
    fine = coarse[np.ix_(*under)].copy()
    interpolate(coarse, read_only(small), fine, read_only(large), pull)

    labels, colours = np.pad(coarse, 1, "edge"), np.pad(small, [(1, 1), (1, 1), (0, 0)], "edge")
    for y, x in np.ndindex(size):
        row, column = under[0][y], under[1][x]
        offsets = np.add((y, x), 0.5) * shape / size - (row, column)
        shares = np.outer(*([(1 - t) ** 2 / 2, 0.5 + t - t**2, t**2 / 2] for t in offsets))
        window = np.s_[row : row + 3, column : column + 3]
        costs = {
            label: abs(colours[window][labels[window] == label].mean(axis=0) - large[y, x]).sum()
            - pull * shares[labels[window] == label].sum()
            for label in np.unique(labels[window])
        }
        assert costs[fine[y, x]] == pytest.approx(min(costs.values()), abs=1e-3)
