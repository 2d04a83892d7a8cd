"""The criterion `staple`: Warfield, Zou and Wells' estimate of the truth and of each rater.

Expectation-maximisation alternates between each class's probability and each rater's confusion
matrix. Pixels on which the raters vote alike have the same probabilities, so it runs on atoms.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from segfuse.core.arrays import Doubles
from segfuse.core.label_map import VOID
from segfuse.core.run_kernels import relabel
from segfuse.core.value_map import ValueMap
from segfuse.errors import LimitError
from segfuse.fusion import objects, vote
from segfuse.fusion.atoms import Atoms
from segfuse.fusion.ballots import DIGITS, Ballots
from segfuse.fusion.criteria import CommonFuseOptions
from segfuse.fusion.task import FusionTask, Verdict

MAX_ROUNDS = 1000
SETTLED = 1e-7  # the largest change in a confusion matrix
MAX_ENTRIES = 2 * 10**7  # of the probabilities; and a twentieth as many of the confusion matrices
PANEL = 12  # raters whose votes are summed for each pattern, and not for each atom
TINY = 1e-300


class Estimate(NamedTuple):
    truth: Doubles
    """`[atom, class - 1]`"""
    confusion: Doubles
    """`[rater, given class - 1, true class - 1]`: how likely the rater is to give it."""


def fuse(task: FusionTask, options: CommonFuseOptions) -> Verdict:
    ballots, first, quorum = vote.ballots_of(task), task.maps[0], options["quorum"]
    if not ballots.atoms.voted.any():
        return vote.fuse(task, options)
    if first.kind == "instances":  # STAPLE draws the foreground, and the vote divides it
        marks = [relabel(each, each.labels.clip(max=2)) for each in ballots.atoms.maps]
        binary = replace(ballots, atoms=replace(ballots.atoms, maps=marks), ids=np.array([0, 0, 1]))
        found = estimate(binary, task)
        won = ballots.winners(allowed=objects.quorate(ballots, quorum, found.truth[:, 1] >= 0.5))
        return Verdict(
            objects.numbered(ballots.atoms.painted(won), task), rates=_rates(binary, found)
        )

    found, (atom, choice, *_) = estimate(ballots, task), ballots.tally
    won = ballots.winners(found.truth[atom, choice - 1].round(DIGITS), ballots.quorate(quorum))
    fused, rates = ballots.atoms.painted(won), _rates(ballots, found)
    if not first.has_class_ids:
        return Verdict(objects.numbered(fused, task), rates=rates)
    probabilities = ValueMap.on_runs(ballots.atoms.runs, found.truth.T)
    labels = ballots.label_map(fused, first.void)
    return Verdict(labels, ballots.ids[1:], lambda: probabilities, rates)


def estimate(ballots: Ballots, task: FusionTask) -> Estimate:
    """The prior is each class's share of all votes. Both it and the start are as in ITK."""
    atoms, classes = ballots.atoms, ballots.ids.size - 1
    raters, count = len(atoms.maps), atoms.areas.size
    if max(count, 20 * raters * classes) * classes > MAX_ENTRIES:
        raise LimitError(f"{classes:,} classes are too many for staple: use the criterion vote")
    given, patterns = _votes(atoms, classes)
    exponents = np.repeat(ballots.weights / ballots.weights.mean(), classes)[:, None]

    truth, areas = ballots.shares().values.T.astype(float), atoms.areas[:, None]
    log_prior = np.log((truth * areas).sum(axis=0) + TINY)
    if classes > 2:  # then it starts from the winners of the vote, and else from the shares
        truth = (truth == truth.max(axis=1, keepdims=True)) & atoms.voted[:, None]
        wins_alone = truth[truth.sum(axis=1) == 1].any(axis=0)
        truth &= wins_alone | ~(truth & wins_alone).any(axis=1, keepdims=True)
        truth = truth / truth.sum(axis=1, keepdims=True).clip(1)
    confusion = np.zeros((raters, classes, classes))
    for done in range(MAX_ROUNDS):
        task.progress("fusion", 1 - 0.95**done)
        masses = (given @ (patterns @ (truth * areas))).reshape(confusion.shape)
        earlier, confusion = confusion, masses / (masses.sum(axis=1, keepdims=True) + TINY)
        evidence = given.T @ (exponents * np.log(confusion + TINY).reshape(-1, classes))
        logits = log_prior + patterns.T @ evidence
        odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
        truth = odds / (odds.sum(axis=1, keepdims=True) + TINY) * atoms.voted[:, None]
        if np.abs(confusion - earlier).max(initial=0) < SETTLED:
            break
    return Estimate(truth, confusion)


def _votes(atoms: Atoms, classes: int) -> tuple[sparse.csr_array, sparse.csc_array]:
    """Two factors of `[rater and given class, atom]`, which has a 1 for each vote.

    A few raters vote in far fewer patterns than there are atoms. The first factor has the votes in
    each pattern of each such panel, and the second has each atom's patterns.
    """
    starts, count = range(0, len(atoms.maps), PANEL), 0
    votes, patterns = [], np.empty((atoms.areas.size, len(starts)), np.int32)
    for start in starts:
        panel = Atoms.of(atoms.maps[start : start + PANEL])
        rater, pattern = np.nonzero(panel.regions != VOID)
        rows = (start + rater) * classes + panel.regions[rater, pattern] - 1
        votes.append(np.array([rows, count + pattern], np.int32))
        patterns[:, start // PANEL] = count + atoms.regions_in(panel.runs)
        count += panel.areas.size
    places, firsts = np.hstack(votes), np.arange(0, patterns.size + 1, len(starts), dtype=np.int32)
    by_atom = np.ones(patterns.size), patterns.ravel(), firsts
    return (
        sparse.csr_array((np.ones(places.shape[1]), places), (len(atoms.maps) * classes, count)),
        sparse.csc_array(by_atom, (count, len(patterns))),
    )


def _rates(ballots: Ballots, found: Estimate) -> Doubles:
    """The shares of the objects' pixels, and of the background's, that each rater gets right."""
    areas, right = ballots.atoms.areas @ found.truth, found.confusion.diagonal(axis1=1, axis2=2)
    is_background = np.arange(1, ballots.ids.size) == ballots.background
    is_seen = found.confusion.sum(axis=1) > 0
    sides = np.transpose([areas * ~is_background, areas * is_background])
    with np.errstate(invalid="ignore"):
        return np.asarray(right @ sides / (is_seen @ sides))
