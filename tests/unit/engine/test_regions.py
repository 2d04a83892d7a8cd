import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from segfuse._runtime.jit import read_only
from segfuse.core import Runs
from segfuse.core.components import connected_components
from segfuse.core.run_kernels import boundary_pixels, paint, stretch
from segfuse.image.watershed import STEP_COST, flood, snap_boundaries
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds, shapes


def cleaned(labels, min_region):
    return connected_components(Runs.encode(labels), min_region).decode()


@given(seeds, shapes)
def test_runs_keep_the_map(seed, shape):
    labels = blobs(seed, shape)
    assert_array_equal(Runs.encode(labels).decode(), labels)


@given(seeds, shapes)
def test_boundary_pixels(seed, shape):
    labels = blobs(seed, shape)
    found = boundary_pixels(Runs.encode(labels))
    assert_array_equal(found, np.flatnonzero(naive.boundary(labels)))


@given(seeds, shapes)
def test_regions_are_the_connected_components(seed, shape):
    labels = blobs(seed, shape) - 1
    assert_array_equal(cleaned(labels, 0), naive.components(labels))


@given(seeds, shapes, st.integers(1, 60))
def test_cleaning_joins_whole_small_regions_and_no_two_large_ones(seed, shape, min_region):
    before = naive.components(blobs(seed, shape) - 1)
    after = cleaned(before, min_region)

    assert_array_equal(after, naive.components(after))
    assert_array_equal(after == 0, before == 0)
    has_neighbour = naive.borders(after)[1:, 1:].any(axis=1)
    assert (np.bincount(after.ravel())[1:][has_neighbour] > min_region).all()
    fates = [np.unique(after[before == region]) for region in range(1, before.max() + 1)]
    assert all(fate.size == 1 for fate in fates)
    large = np.flatnonzero(np.bincount(before.ravel())[1:] > min_region)
    assert len({fates[region].item() for region in large}) == large.size


def test_a_small_region_joins_across_its_longest_border():
    labels = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 1, 1], [2, 3, 3, 2, 1], [2, 2, 2, 2, 1]])
    assert cleaned(labels, 2)[2].tolist() == [2, 2, 2, 2, 1]


@given(seeds, st.tuples(st.integers(1, 6), st.integers(3, 6)))
def test_flood_grants_the_cheapest_claim_first(seed, shape):
    random = np.random.default_rng(seed)
    rgb = random.integers(256, size=(*shape, 3), dtype=np.uint8)
    labels, seed_pixels = np.zeros(shape, np.int32), random.choice(rgb.size // 3, 3, replace=False)
    labels.flat[seed_pixels] = [1, 2, 1]
    expected, tied = naive.flood(labels, rgb, seed_pixels, STEP_COST)
    assume(not tied)

    flood(labels, read_only(rgb), seed_pixels, labels.size)
    assert_array_equal(labels, expected)


@given(seeds, shapes)
def test_snapping_labels_every_pixel_and_changes_only_the_band(seed, shape):
    before = blobs(seed, shape)
    rgb = np.random.default_rng(seed).integers(256, size=(*shape, 3), dtype=np.uint8)
    after = before.copy()
    snap_boundaries(after, read_only(rgb), boundary_pixels(Runs.encode(before)), 2)

    assert after.min() > 0
    outside = ~naive.reach(naive.boundary(before), 3)
    assert_array_equal(after[outside], before[outside])


@given(st.integers(-2, 2))
def test_snapping_finds_an_edge_within_reach(error):
    y, x = np.indices((30, 40))
    truth = 1 + (x > 12 + y // 3).astype(np.int32)
    labels = 1 + (x > 12 + error + y // 3).astype(np.int32)
    rgb = np.uint8([[0, 0, 0], [200, 40, 40], [40, 40, 200]])[truth]
    snap_boundaries(labels, read_only(rgb), boundary_pixels(Runs.encode(labels)), 3)
    assert_array_equal(labels, truth)


@given(seeds, shapes, st.integers(0, 40), st.integers(0, 40))
def test_stretched_runs_take_the_label_under_each_centre(seed, shape, taller, wider):
    labels, larger = blobs(seed, shape), (shape[0] + taller, shape[1] + wider)
    y, x = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(shape, larger, strict=True)
    )
    canvas = np.empty(larger, np.int32)
    paint(stretch(Runs.encode(labels), *larger), canvas)
    assert_array_equal(canvas, labels[y[:, None], x])
