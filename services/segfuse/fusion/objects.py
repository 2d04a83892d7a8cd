"""Matching objects across the maps, so that they can be voted on like classes."""

from dataclasses import replace

import numpy as np
import scipy

from segfuse.core.arrays import NONE, Bools, Doubles, distinct, group_sums, whole_shares
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import renamed
from segfuse.core.runs import Runs
from segfuse.fusion.atoms import Atoms
from segfuse.fusion.ballots import DIGITS, Ballots
from segfuse.fusion.ids import with_input_ids
from segfuse.fusion.task import FusionTask

BACKGROUND = 1
LEAST_OVERLAP = 1 / 3  # of the smaller of an object and a group, for them to be one thing


def matched(task: FusionTask) -> Ballots:
    """Ballots whose classes are groups of objects, with at most one from each map.

    One map after another joins the groups so far, each of which stands for its mean mask.
    """
    atoms = Atoms.of(task.runs)
    room = sum(each.ids.size for each in task.maps) + 1
    masks, members = scipy.sparse.csr_array((atoms.areas.size, room)), np.zeros(room)
    count, grouped = BACKGROUND + 1, []
    for each in task.maps:
        row, groups = atoms.regions_in(each.runs), np.full(each.ids.size, BACKGROUND, np.int32)
        groups[VOID], groups[each.foreground] = VOID, NONE
        inside = np.flatnonzero(groups[row] == NONE)
        own = scipy.sparse.csr_array(
            (atoms.areas[inside], (row[inside], inside)), (groups.size, row.size)
        )
        shared = (own @ masks).tocoo()
        table = ContingencyTable(
            shared.row,
            shared.col,
            shared.data / members[shared.col],
            each.areas.astype(float),
            atoms.areas @ masks / members.clip(1),
        )
        pairs = table.mutual_best()
        smaller = np.minimum(table.first_areas[table.first], table.second_areas[table.second])
        pairs = pairs[table.shared[pairs] >= LEAST_OVERLAP * smaller[pairs]]
        groups[table.first[pairs]] = table.second[pairs]
        new = np.flatnonzero(groups == NONE)
        groups[new], count = count + np.arange(new.size), count + new.size

        grouped.append(renamed(each.runs, groups))
        members[groups[each.foreground]] += 1
        places = inside, groups[row[inside]]
        masks += scipy.sparse.csr_array((np.ones(inside.size), places), masks.shape)
    atoms = replace(atoms, maps=grouped)
    return Ballots(atoms, np.arange(count) - BACKGROUND, task.weights, BACKGROUND)


def quorate(ballots: Ballots, quorum: int | None, inside: Bools | None = None) -> Bools:
    """The rows of the tally that may win.

    An object is kept if enough maps drew it. Its outline is then up to those maps alone, unless
    `inside` says which atoms are in objects.
    """
    atom, group, share, _ = ballots.tally
    weights, size = whole_shares(ballots.weights), ballots.ids.size
    drawers, drawing = np.zeros((2, size))
    for each, weight in zip(ballots.atoms.maps, weights, strict=True):
        drawn = distinct(each.labels)
        drawers[drawn] += 1
        drawing[drawn] += weight
    voting = ballots.atoms.voting(weights).astype(float)[atom]
    # A map that abstains on a whole object has no say in whether it is there.
    most_voting = np.zeros(size)
    np.maximum.at(most_voting, group, voting)
    is_kept = drawers >= quorum if quorum else _is_half(drawing, most_voting)

    is_object = group != BACKGROUND
    marked = group_sums(atom, share * is_object).round(DIGITS)[atom]
    is_inside = _is_half(share * voting, np.minimum(drawing[group], voting)) | (marked > 0.5)
    allowed = is_object & is_kept[group] & (is_inside if inside is None else inside[atom])
    is_claimed = group_sums(atom, allowed)[atom] > 0
    return allowed | ((marked == 1) & ~is_claimed)


def numbered(fused: Runs, task: FusionTask) -> LabelMap:
    """The groups that won, with the maps' ids where they agree on them."""
    return with_input_ids(fused, task.maps, task.weights, BACKGROUND)


def _is_half(part: Doubles, whole: Doubles) -> Bools:
    return 2 * part >= whole * (1 - 1e-6)
