"""Letting a picture settle the pixels on which the maps of a fusion disagree."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from segfuse.core.arrays import Doubles, Ints, group_sums
from segfuse.core.label_map import LabelMap
from segfuse.core.properties import bounding_boxes
from segfuse.core.runs import Runs
from segfuse.fusion.ballots import Ballots
from segfuse.fusion.criteria import FuseOptions
from segfuse.fusion.mean import is_plausible
from segfuse.fusion.task import FusionTask, Verdict
from segfuse.methods.refinement.shares import WHOLE, Share
from segfuse.methods.refinement.snapping import snap_votes
from segfuse.methods.segmentation import Segmentation

SLIGHT = 1e-6  # the weight with which the consensus stands among the ballots


def settle(
    result: Segmentation, verdict: Verdict, task: FusionTask, options: FuseOptions
) -> Verdict:
    """The verdict with its outlines moved to the picture's edges, as far as the maps allow."""
    fused, quorum = replace(verdict.fused, kind=task.maps[0].kind), options["quorum"]
    voters = task.weights.sum() ** 2 / (task.weights**2).sum()
    maps, weights = [fused, *task.maps], np.append(SLIGHT, task.weights)
    by_id = fused.has_class_ids
    ballots = Ballots.of(maps, weights) if by_id else Ballots.aligned(fused, maps, weights)
    if ballots.tally.atom.size == np.count_nonzero(ballots.atoms.voted):  # nothing is disputed
        return verdict

    if fused.kind == "probabilities" and verdict.probabilities and not quorum:
        shares = [Share(WHOLE, plane) for plane in verdict.probabilities().decode()]
        labels, snapped = fused.decode(), snap_votes(shares, result, voters)
        moved = np.flatnonzero((snapped != labels) & (labels != fused.void))
        moved = moved[is_plausible(task, moved, snapped.take(moved))]
        labels.put(moved, snapped.take(moved))
        return verdict._replace(fused=fused.with_labels(labels))
    atoms = ballots.atoms.runs.decode()
    shares = list(_by_class(ballots, atoms, _shares(ballots, voters, quorum or 0)))
    classes = (snap_votes(shares, result, voters) + 1) * ballots.atoms.voted[atoms]
    return verdict._replace(fused=ballots.label_map(Runs.encode(classes), fused.void))


def _shares(ballots: Ballots, voters: float, quorum: int) -> Doubles:
    """Those of the tally. Where the consensus is not ahead, as in a tie, it gets one more vote."""
    atom, choice, share, votes = ballots.tally
    has_won = choice == ballots.atoms.regions_in(ballots.atoms.maps[0])[atom]
    share = np.maximum(share, SLIGHT) * (has_won | (votes >= quorum) | (ballots.ids[choice] == 0))
    rival = np.zeros(ballots.atoms.areas.size)
    np.maximum.at(rival, atom, share * ~has_won)
    share = np.where(has_won & (share < rival[atom] + 10 * SLIGHT), rival[atom] + 1 / voters, share)
    return np.asarray(share / group_sums(atom, share)[atom])


def _by_class(ballots: Ballots, atoms: Ints, shares: Doubles) -> Iterator[Share]:
    """Each class's shares of the pixels, within the box of the atoms that have any."""
    atom, choice, *_ = ballots.tally
    corners, sizes = np.hsplit(bounding_boxes(LabelMap.numbered(ballots.atoms.runs)), 2)
    order, values = choice.argsort(kind="stable"), np.zeros(len(corners), np.float32)
    for rows in np.split(order, choice[order].searchsorted(range(2, ballots.ids.size))):
        own = atom[rows]
        left, top = corners[own].min(axis=0, initial=max(atoms.shape))
        right, bottom = (corners[own] + sizes[own]).max(axis=0, initial=0)
        values[own] = shares[rows]
        yield Share(window := np.s_[top:bottom, left:right], values[atoms[window]])
        values[own] = 0
