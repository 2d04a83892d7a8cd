import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from segfuse._runtime.threads import Threads
from segfuse.core import Runs
from segfuse.fusion.fmeasure import icm
from segfuse.fusion.fmeasure.matching import ENERGY_UNIT
from segfuse.fusion.fmeasure.moves import make_moves, score_moves
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds, shapes

alphas = st.sampled_from([0, 0.3, 0.86, 1])
tolerances = st.integers(0, 7)
CLOSE = {"atol": 1e-6}


def maps(seed, shape, count):
    return [naive.components(blobs([seed, member], shape)) for member in range(count)]


def fuse(members, alpha=0.86, tau=16, tolerance=2, **more):
    runs = [Runs.encode(member) for member in members]
    return icm.fuse(runs, alpha=alpha, tau=tau, tolerance=tolerance, **more)


@given(seeds, shapes, st.integers(1, 5), alphas, tolerances, st.sampled_from([0.05, 16]))
def test_weights_and_start_follow_equations_4_and_5(seed, shape, count, alpha, tolerance, tau):
    members = maps(seed, shape, count)
    fusion = fuse(members, alpha, tau, tolerance)

    weights = np.exp([naive.energy(m, members, None, 0.5, tolerance) / tau for m in members])
    assert_allclose(fusion.weights, weights / weights.mean())
    energies = [naive.energy(m, members, weights, alpha, tolerance) for m in members]
    assert_allclose(fusion.member_energies, energies, **CLOSE)
    assert_allclose(fusion.energy[0], max(energies), **CLOSE)


@given(seeds, shapes, st.sampled_from([2, 3, 7]), alphas, tolerances)
def test_the_running_energy_equals_a_recount_and_never_falls(seed, shape, count, alpha, tolerance):
    start, *members = maps(seed, shape, count + 1)
    fusion = fuse(members, alpha, tolerance=tolerance, start=Runs.encode(start))

    assert (np.diff(fusion.energy) >= 0).all()
    assert len(fusion.energy) <= 1 + 12
    recount = naive.energy(fusion.labels, members, fusion.weights, alpha, tolerance)
    assert_allclose(fusion.energy[-1], recount, **CLOSE)


@settings(max_examples=20)
@given(seeds, st.tuples(st.integers(1, 18), st.integers(1, 18)), alphas, st.integers(0, 3))
def test_each_move_is_the_best_of_all_labels(seed, shape, alpha, tolerance):
    start, *members = maps(seed, shape, 3)
    problem, _ = icm.pose(list(map(Runs.encode, members)), alpha, 16, tolerance, Threads(1))
    state = icm.initial_state(Runs.encode(start), problem)
    regions = [member == label for member in members for label in np.unique(member)]

    def energy(labels):
        return naive.energy(labels, members, problem.shares, alpha, tolerance)

    for index in np.random.default_rng(seed).permutation(len(regions))[:5]:
        before = state.labels.reshape(shape).copy()
        labels = [*np.unique(before), before.max() + 1]
        best = max(energy(np.where(regions[index], label, before)) for label in labels)

        (gain,) = score_moves(problem, state, np.int32([index]))
        assert_allclose(gain / ENERGY_UNIT, best - energy(before), **CLOSE)
        make_moves(problem, state, np.zeros(len(regions), np.int32), np.int32([index]), 1)
        assert_allclose(energy(state.labels.reshape(shape)), max(best, energy(before)), **CLOSE)


@given(seeds, shapes, tolerances)
def test_support_is_the_share_of_members_in_reach(seed, shape, tolerance):
    members = maps(seed, shape, 3)
    fusion = fuse(members, tau=0.1, tolerance=tolerance)
    reaches = [naive.reach(naive.boundary(member), tolerance).ravel() for member in members]
    expected = np.average(reaches, axis=0, weights=fusion.weights)
    assert_allclose(fusion.support(np.arange(expected.size)), expected)


@pytest.mark.parametrize("count", [63, 64, 65, 150])
def test_any_number_of_members_and_of_threads(count):
    members = maps(count, (30, 41), count)
    alone = fuse(members)
    with Threads(3) as threads:
        assert_array_equal(fuse(members, threads=threads).labels, alone.labels)
    recount = naive.energy(alone.labels, members, alone.weights, 0.86, 2)
    assert_allclose(alone.energy[-1], recount, **CLOSE)


def test_the_consensus_takes_the_right_regions_from_members_that_each_miss_one():
    truth = np.ones((40, 120), np.int32)
    for square in range(4):
        truth[10:30, 5 + 30 * square : 25 + 30 * square] = 2 + square
    members = [naive.components(np.where(truth == missed, 1, truth)) for missed in range(2, 6)]
    assert_array_equal(naive.components(fuse(members, alpha=0.5).labels), truth)


@pytest.mark.parametrize("tau", [0.02, 5e-324])
def test_a_small_tau_silences_an_outlier(tau):
    halves = 1 + (np.indices((30, 30)) > 14).astype(np.int32)
    fusion = fuse([halves[0], halves[0], halves[1]], tau=tau)
    assert_allclose(fusion.weights, [1.5, 1.5, 0], atol=1e-4)


def test_only_the_best_of_many_members_propose_moves(monkeypatch):
    monkeypatch.setattr(icm, "PROPOSERS", 2)
    members = maps(0, (30, 41), 5)
    problem, energies = icm.pose(list(map(Runs.encode, members)), 0.5, 16, 2, Threads(1))
    assert problem.regions.bounds.size - 1 == sum(members[n].max() for n in energies.argsort()[-2:])


def test_many_members_stop_early_and_near_the_optimum(photo, monkeypatch):
    early = segfuse.segment(photo, "fmbfm").energy
    monkeypatch.setattr(icm, "LEAST_PROGRESS", 0)
    whole = segfuse.segment(photo, "fmbfm").energy
    assert len(early) < len(whole)
    assert whole[-1] - 0.003 < early[-1] <= whole[-1]
