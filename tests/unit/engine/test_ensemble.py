import colorsys
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from segfuse.image.superpixels import Superpixels, draw_on_superpixels, majority
from segfuse.methods.ensemble.colour import COLOUR_SPACES, SPACES, bin_table, colour_codes
from segfuse.methods.ensemble.histogram_kmeans import MAX_ROUNDS, fit_centres, label_pixels
from segfuse.methods.ensemble.histograms import MASS, PIXEL_MASS, complexity, sample_histograms
from segfuse.methods.fmbfm.ensemble import FmbfmEnsemble
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds, shapes

BINS = 6


def padded_bins(seed, shape):
    return np.pad(blobs(seed, shape, BINS - 1), 3, mode="symmetric").astype(np.uint8)


def histograms_of(bins):
    return PIXEL_MASS * naive.local_histograms(bins, BINS)


def by_bin(histograms):
    return np.ascontiguousarray(histograms.reshape(-1, BINS).T, np.uint8)


def test_hue_saturation_and_lightness_are_the_usual_ones():
    colours = np.random.default_rng(0).random((200, 3))
    hsv = [channel.values / channel.high for channel in SPACES["hsv"](*colours.T)]
    assert_allclose(np.transpose(hsv), [colorsys.rgb_to_hsv(*c) for c in colours], atol=1e-6)
    _, saturation, lightness = (channel.values for channel in SPACES["hsl"](*colours.T))
    expected = [colorsys.rgb_to_hls(*colour)[1:] for colour in colours]
    assert_allclose(np.transpose([lightness, saturation]), expected, atol=1e-6)


@pytest.mark.parametrize("levels", [4, 5])
@pytest.mark.parametrize("space", COLOUR_SPACES)
def test_every_colour_has_a_bin_and_greys_pass_through_few(space, levels):
    with np.errstate(all="raise"):
        table = bin_table.__wrapped__(space, levels)
    assert table.max() < levels**3
    assert np.unique(table).size >= levels**2 // 2
    greys = table[colour_codes(np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 256, 3))[0]]
    assert np.count_nonzero(np.diff(greys)) < 3 * levels


@given(seeds, shapes)
def test_sampled_histograms(seed, shape):
    bins = padded_bins(seed, shape)
    y, x = np.indices(shape)
    sampled = sample_histograms(bins, BINS, (y * bins.shape[1] + x).ravel())
    assert_array_equal(sampled, by_bin(histograms_of(bins)))


def test_complexity_is_the_mean_distance_from_the_whole_image():
    assert complexity(np.uint8([[MASS] * 4, [0] * 4])) == 0
    assert complexity(np.eye(4, dtype=np.uint8) * MASS) == 0.75


@given(seeds, shapes, st.lists(st.integers(1, 9), min_size=1, max_size=3))
def test_pixels_take_the_nearest_centre_by_l1(seed, shape, counts):
    bins, bounds = padded_bins(seed, shape), np.cumsum([0, *counts])
    random = np.random.default_rng(seed)
    centres = random.multinomial(MASS, random.dirichlet([0.3] * BINS, bounds[-1])).astype(np.uint8)
    maps = label_pixels(bins, BINS, centres, bounds)[..., : shape[1]]
    for found, model in zip(maps, np.split(centres, bounds[1:-1]), strict=True):
        assert_array_equal(found, 1 + naive.nearest_centres(histograms_of(bins), model))


@given(seeds, shapes, st.integers(1, 6), st.integers(0, 50))
def test_fitting_is_lloyds_algorithm_from_distinct_samples(seed, shape, clusters, first):
    samples = histograms_of(padded_bins(seed, shape)).reshape(-1, BINS)
    distinct = dict.fromkeys(map(tuple, np.roll(samples, -first, axis=0)))
    centres = np.array(list(distinct)[:clusters])
    for _ in range(MAX_ROUNDS):
        nearest = naive.nearest_centres(samples, centres)
        for cluster in np.unique(nearest):
            running = samples[nearest == cluster].sum(axis=0).cumsum()
            centres[cluster] = np.diff(
                (running * MASS + running[-1] // 2) // running[-1], prepend=0
            )
    assert_array_equal(fit_centres(by_bin(samples), clusters, first), centres)


@given(seeds, shapes)
def test_superpixels_tile_the_image_and_know_their_neighbours(seed, shape):
    superpixels = Superpixels.of(
        np.random.default_rng(seed).integers(256, size=(*shape, 3), dtype=np.uint8), 4
    )
    assert_array_equal(superpixels.pixels + 1, naive.components(superpixels.pixels + 1))
    assert_array_equal(superpixels.graph.areas, np.bincount(superpixels.pixels.ravel()))
    lengths = np.zeros((superpixels.graph.areas.size,) * 2, int)
    np.add.at(lengths, tuple(superpixels.graph.pairs.T), superpixels.graph.lengths)
    assert_array_equal(lengths, np.triu(naive.borders(superpixels.pixels)))

    clusters = blobs(seed, shape).astype(np.uint8)
    winners = [
        np.bincount(clusters[superpixels.pixels == superpixel]).argmax()
        for superpixel in range(len(lengths))
    ]
    drawn = draw_on_superpixels(superpixels, majority(superpixels, clusters, 4), 0).decode()
    assert_array_equal(drawn, naive.components(np.take(winners, superpixels.pixels)))


def test_flooding_by_blocks_leaves_no_seam(photo, monkeypatch):
    rgb = segfuse.read_image(photo)[:200, :300].copy()
    whole = naive.boundary(Superpixels.of(rgb, 6).pixels)
    monkeypatch.setattr("segfuse.image.superpixels.BLOCK", 64)
    assert (naive.boundary(Superpixels.of(rgb, 6).pixels) != whole).mean() < 0.005


def test_a_colour_space_gives_the_papers_five_members(photo):
    ensemble = FmbfmEnsemble(segfuse.read_image(photo)[::2, ::2].copy(), seed=0)
    members = ensemble.members("lab", k_max=8, min_region=100)

    k1, k2, k3 = (1 + math.ceil(bound * ensemble.complexity) for bound in (8, 9, 4))
    settings = [(5, k1), (5, k2), (5, k3), (4, k1), (4, k2)]
    assert [member.name for member in members] == [f"lab q={q} K={k}" for q, k in settings]
    for member in members:
        assert_array_equal(member.labels, naive.components(member.labels))
        assert np.bincount(member.labels.ravel())[1:].min() > 100
