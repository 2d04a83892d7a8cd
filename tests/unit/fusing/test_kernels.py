"""Each step of the region criteria against a slow, obvious twin on pixels."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score, normalized_mutual_info_score
from threadpoolctl import threadpool_info

import segfuse
from segfuse import Mask
from segfuse._runtime.blas import one_blas_thread
from segfuse._runtime.threads import Threads
from segfuse.core import LabelMap
from segfuse.core.kmeans import kmeans
from segfuse.fusion import factorisation as nmf
from segfuse.fusion import voi
from segfuse.fusion.atoms import Atoms
from segfuse.fusion.ballots import Ballots
from segfuse.fusion.pairwise import Agreements
from segfuse.inputs import stacks
from segfuse.methods.factorisation.base_maps import quantise
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds, shapes

voids = st.sampled_from([None, 2])


def drawn(seed, shape, void=None, count=4):
    maps = [LabelMap.of(blobs([seed, n], shape), void) for n in range(count)]
    return maps, np.random.default_rng(seed).uniform(0.5, 2, count)


def summed_voi(labels, maps, weights):
    """The weighted mean of the VoI from each map, in nats, times the pixels on which it votes."""
    total = 0
    for each, weight in zip(maps, weights / weights.sum(), strict=True):
        theirs = each.runs.decode()
        ours, theirs = labels[theirs > 0].tolist(), theirs[theirs > 0].tolist()
        for (a, b), shared in Counter(zip(ours, theirs, strict=True)).items():
            total += weight * shared * np.log(ours.count(a) * theirs.count(b) / shared**2)
    return total


@given(seeds, shapes, voids)
def test_atoms_are_the_pixels_that_share_every_label(seed, shape, void):
    maps, _ = drawn(seed, shape, void)
    atoms = Atoms.of([each.runs for each in maps])
    pixels, stack = atoms.runs.decode(), np.array([each.runs.decode() for each in maps])
    tuples = np.unique(stack.reshape(len(maps), -1), axis=1, return_inverse=True)[1]
    assert_array_equal(pixels + 1, naive.in_reading_order(tuples.reshape(shape) + 1))
    assert_array_equal(atoms.regions[:, pixels], stack)
    assert_array_equal(atoms.areas, np.bincount(pixels.ravel()))
    assert_array_equal(nmf.border_matrix(atoms.graph()).toarray(), naive.borders(pixels))


@given(seeds, shapes, voids)
def test_a_sweep_gains_what_it_says_and_keeps_its_counts(seed, shape, void):
    maps, weights = drawn(seed, shape, void)
    atoms = Atoms.of([each.runs for each in maps[:2]])  # so the others cut through them
    problem, pixels = voi.pose(atoms, maps, weights), atoms.runs.decode()
    clusters = np.random.default_rng(seed).integers(3, size=atoms.areas.size)
    counts = voi.count_overlaps(problem, clusters)
    before = summed_voi(clusters[pixels], maps, weights)

    parts = 2 * clusters + np.arange(clusters.size) % 2
    bounds = np.append(0, np.unique(parts, return_counts=True)[1].cumsum())
    gain = voi.move_parts(problem, counts, clusters, parts.argsort(), bounds, 3)
    bias = (voi.SPLIT_BIAS - 1) * pixels.size * np.log(3)
    assert gain == pytest.approx(before - summed_voi(clusters[pixels], maps, weights), abs=bias)
    expected = Counter()
    owners = clusters.repeat(np.diff(problem.bounds))
    for cluster, feature, area in zip(owners, problem.features, problem.areas, strict=True):
        expected[cluster * problem.coefficients.size + feature] += area
    assert {key: area for key, area in counts.items() if area} == expected


@given(seeds, shapes)
def test_the_consensus_is_as_central_as_the_map_that_it_starts_from(seed, shape):
    maps, weights = drawn(seed, shape)
    atoms = Atoms.of([each.runs for each in maps])
    labels = atoms.painted(voi.cluster_atoms(atoms, maps, weights)).decode()
    start = summed_voi(maps[0].runs.decode(), maps, weights)
    assert summed_voi(labels, maps, weights) <= start + 1e-9


def test_of_many_partial_maps_few_guide_the_atoms_and_all_pixels_are_covered():
    arrays = [blobs([0, number], (12, 30)) + 1 for number in range(40)]
    for labels in arrays[:-1]:
        labels[:, 20:] = 0
    arrays[-1][:, :20] = 0
    atoms = voi.atoms_for([LabelMap.of(each, void=0) for each in arrays], np.ones(40))
    assert len(atoms.maps) == voi.GUIDES + 2  # the last map, and the vote
    assert_array_equal(atoms.maps[-2].decode() > 0, arrays[-1] > 0)
    assert atoms.voted.all()


@given(seeds)
def test_winners_are_the_heaviest_classes(seed):
    random = np.random.default_rng(seed)
    classes = random.integers(4, size=(5, 40), dtype=np.int32)
    weights = random.integers(1, 3, 5).astype(float)
    ballots = Ballots.of([LabelMap.of(row[None], void=0) for row in classes], weights)
    won = ballots.ids[ballots.atoms.painted(ballots.winners()).decode()[0]]
    votes = np.array([weights @ (classes == each) * (each > 0) for each in range(4)])
    assert_array_equal(votes[won, range(40)], votes.max(axis=0))


@given(seeds, shapes, voids)
def test_agreement_is_scikit_learns(seed, shape, void):
    arrays = [blobs([seed, number], shape) + number // 2 for number in range(4)]
    maps, pool = [LabelMap.of(each, void) for each in arrays], Threads(1)
    information, kappa = (Agreements(maps, by_id, pool).table(0, pool) for by_id in (False, True))
    for pair in itertools.permutations(range(4), 2):
        both = np.array([arrays[index].ravel() for index in pair])
        both = both[:, (both != void).all(axis=0)]
        if both.size == 0:
            assert np.isnan([information[pair], kappa[pair]]).all()
            continue
        assert information[pair] == pytest.approx(normalized_mutual_info_score(*both), abs=1e-9)
        expected = max(cohen_kappa_score(*both), 0) if np.ptp(both) else 1
        assert kappa[pair] == pytest.approx(expected, abs=1e-9)


def discs(radius, side):
    """200 maps, in each of which it lies a little elsewhere."""
    centres = np.random.default_rng(0).normal(side / 2, 1, (200, 2, 1, 1))
    return list((np.hypot(*(np.indices((side, side)) - centres).swapaxes(0, 1)) < radius) * 1)


def test_the_report_on_hundreds_of_maps_estimates_their_agreements_closely():
    consensus = segfuse.fuse(discs(70, 180))
    errors = np.abs(consensus.report["pairwise"] - consensus.pairwise)
    assert consensus.report["pairwise_is_estimated"]
    assert 0.0001 < errors.max() < 0.004


@pytest.mark.parametrize(("radius", "side", "void"), [(3, 20, None), (70, 180, 9)])
def test_the_report_estimates_nothing_for_small_objects_or_maps_that_abstain(radius, side, void):
    maps = discs(radius, side)
    maps[0][0, 0] = void or 0
    consensus = segfuse.fuse(maps, void=void)
    assert "pairwise_is_estimated" not in consensus.report
    assert consensus.report["pairwise"] == consensus.pairwise.round(4).tolist()


@given(seeds, shapes, voids)
def test_the_tally_has_each_classes_votes_and_share(seed, shape, void):
    maps, weights = drawn(seed, shape, void)
    ballots = Ballots.of(maps, weights)
    found = {(atom, choice): rest for atom, choice, *rest in zip(*ballots.tally, strict=True)}
    for atom, given_by in enumerate(ballots.atoms.regions.T):
        for choice in set(given_by) - {0}:
            share = weights[given_by == choice].sum() / weights[given_by > 0].sum()
            assert found.pop((atom, choice)) == pytest.approx([share, sum(given_by == choice)])
    assert not found


@given(seeds)
def test_a_round_of_the_factorisation_follows_the_papers_dense_rules(seed):
    maps, weights = drawn(seed, (14, 15))
    atoms = Atoms.of([each.runs for each in maps])
    problem = nmf.NmfProblem.of(nmf.indicator_matrix(atoms.regions, weights), atoms.graph(), 0.3)
    scale = problem.roots * problem.roots.T
    together = atoms.regions[:, :, None] == atoms.regions[:, None]
    m = scale * np.average(together, axis=0, weights=weights)
    borders = naive.borders(atoms.runs.decode())
    theta = 0.3 * scale * expit(1 / np.where(borders > 0, borders, 0.1))
    h = np.random.default_rng(seed).uniform(0.1, 1, (len(m), min(2, len(m))))

    inverse = np.linalg.inv(h.T @ h)
    d = inverse @ h.T @ m @ h @ inverse
    a, b = m @ h @ d, d @ h.T @ h @ d
    expected = h * np.sqrt(
        (a.clip(0) + h @ (-b).clip(0)) / ((-a).clip(0) + h @ b.clip(0) + theta @ h)
    )
    j = np.square(m - h @ d @ h.T).sum() + np.trace(h.T @ theta @ h)
    improved, residual = nmf.improve(h, problem)
    assert_allclose(improved, expected, rtol=1e-5, atol=1e-9)
    assert residual + np.square(m).sum() == pytest.approx(j)


@given(seeds, shapes)
def test_a_mask_is_painted_with_its_own_label_or_its_duplicates(seed, shape):
    under = blobs(seed, shape) > 2
    inside = under & (np.random.default_rng(seed).random(shape) < 0.8)
    canvas, overlaps = under.T.astype(np.int32).ravel(), np.zeros(3, np.int64)
    areas = np.array([0, under.sum(), inside.sum()])
    stacks.paint_mask(canvas, Mask.of(inside).counts.cumsum(), 2, areas, overlaps)
    label = 1 if inside.sum() >= stacks.DUPLICATE_IOU * under.sum() else 2
    assert_array_equal(canvas, np.where(inside, label, under).T.ravel())
    assert not overlaps.any()


@given(seeds, st.integers(1, 5))
def test_both_clusterings_find_separate_clumps(seed, count):
    random = np.random.default_rng(seed)
    clumps = np.append(np.arange(count), random.integers(count, size=60))
    points, weights = random.random((count, 3))[clumps], random.uniform(1, 9, clumps.size)
    for found in kmeans(points, weights, 6, random), quantise(points, weights, 6)[-1]:
        assert_array_equal(naive.in_reading_order(found + 1), clumps + 1)


def test_blas_gets_its_threads_back_whichever_caller_leaves_first():
    def counts():
        return [library["num_threads"] for library in threadpool_info()]

    before, first, second = counts(), one_blas_thread(), one_blas_thread()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert 1 in counts()
    second.__exit__(None, None, None)
    assert counts() == before
