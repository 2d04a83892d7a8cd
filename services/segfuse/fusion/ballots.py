"""Which class each map gives each atom, and which class wins there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import (
    NONE,
    Bools,
    Doubles,
    Indices,
    Ints,
    Longs,
    Totals,
    group_argmax,
    group_sums,
    stable_order,
    whole_shares,
)
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import renamed
from segfuse.core.runs import Runs
from segfuse.core.value_map import ValueMap
from segfuse.fusion.atoms import Atoms

DIGITS = 9  # to which shares are compared: sums of equal weights may differ in their last bit


class Tally(NamedTuple):
    """A row for each class that some map gives an atom, in the order of the atoms."""

    atom: Indices
    choice: Ints
    share: Doubles
    """Of the weight of the maps that do not abstain there."""
    votes: Ints


@dataclass(frozen=True, eq=False)
class Ballots:
    """Classes count from 1. Objects that were matched across the maps are classes here too."""

    atoms: Atoms
    """The regions of their `maps` are the classes."""
    ids: Longs
    """Each class's id, after a first entry for `VOID`."""
    weights: Doubles
    background: int = NONE

    @classmethod
    def of(cls, maps: Sequence[LabelMap], weights: Doubles) -> "Ballots":
        """Those of maps whose ids mean the same."""
        known = np.unique(np.concat([each.ids[1:] for each in maps]))
        classes = (np.append(VOID, known.searchsorted(each.ids[1:]) + 1) for each in maps)
        atoms = Atoms.of([renamed(each.runs, own) for each, own in zip(maps, classes, strict=True)])
        background = int(known.searchsorted(0)) + 1 if 0 in known else NONE
        return cls(atoms, np.append(maps[0].ids[VOID], known), weights, background)

    @classmethod
    def aligned(cls, reference: LabelMap, maps: Sequence[LabelMap], weights: Doubles) -> "Ballots":
        """Those of any maps: a region stands for its match in the reference, or where it lies."""
        aligned = []
        for each in maps:
            table, classes = ContingencyTable.of(each, reference), np.zeros(each.ids.size, np.int32)
            for best in group_argmax(table.first, table.shared), table.mutual_best():
                classes[table.first[best]] = table.second[best]
            aligned.append(renamed(each.runs, classes))
        return cls(Atoms.of(aligned), reference.ids, weights)

    @cached_property
    def tally(self) -> Tally:
        maps, pixels = self.atoms.maps, self.atoms.pixels
        atom, choice, share, count = _tally(
            np.concat([each.labels for each in maps]),
            np.concat([pixels.searchsorted(each.bounds[1:]).astype(np.int32) for each in maps]),
            np.cumsum([0, *(each.labels.size for each in maps[:-1])]),
            whole_shares(self.weights),
            self.ids.size,
        )
        return Tally(atom, choice, share.round(DIGITS), count)

    def winners(self, scores: Doubles | None = None, allowed: Bools | None = None) -> Ints:
        """Each atom's class with the best score, by default its share, among the allowed rows.

        A tie goes to the class with less area, so that a small thing is kept, and never to the
        background. An atom with no allowed row is background.
        """
        atom, choice, share, _ = self.tally
        areas = group_sums(choice, share * self.atoms.areas[atom], self.ids.size).round(3)
        areas[self.background] += np.inf if self.background != NONE else 0
        rows = np.arange(atom.size) if allowed is None else np.flatnonzero(allowed)
        ranks = np.lexsort((-np.arange(areas.size), areas)).argsort()
        rows = rows[stable_order(ranks[choice[rows]])]
        best = rows[group_argmax(atom[rows], (share if scores is None else scores)[rows])]
        won = (self.atoms.voted * max(self.background, VOID)).astype(np.int32)
        won[atom[best]] = choice[best]
        return won

    def quorate(self, quorum: int | None) -> Bools:
        """The rows that may win, if a quorum decides between the objects and the background."""
        if quorum is None:
            return np.ones(self.tally.atom.size, bool)
        return (self.tally.votes >= quorum) & (self.tally.choice != self.background)

    def label_map(self, runs: Runs, void: int | None) -> LabelMap:
        return LabelMap(runs, self.ids, void)

    def shares(self) -> ValueMap:
        """Each class's share of the votes."""
        values = np.zeros((self.ids.size - 1, self.atoms.areas.size), np.float32)
        values[self.tally.choice - 1, self.tally.atom] = self.tally.share
        return ValueMap.on_runs(self.atoms.runs, values)


@kernel
def _tally(
    classes: Ints, ends: Ints, runs: Indices, weights: Totals, class_count: int
) -> tuple[Indices, Ints, Doubles, Ints]:
    """Go through the atoms, and move a map's vote only where its run ends.

    `classes` and `ends` are of all maps' runs, each of which ends before an atom. `runs` has each
    map's first.
    """
    atom_count = ends[-1]
    room = atom_count * min(runs.size, class_count)  # pages that stay untouched are free
    atoms, choices = np.empty(room, np.intp), np.empty(room, np.int32)
    shares, counts = np.empty(room), np.empty(room, np.int32)
    masses, votes = np.zeros(class_count, np.uint64), np.zeros(class_count, np.int32)
    listed, is_listed = np.empty(class_count, np.int32), np.zeros(class_count, np.bool_)
    is_listed[VOID], rows, running, total = True, 0, 0, weights.sum()
    # Each atom has a chain of the maps that change there.
    due, also_due = np.full(atom_count + 1, NONE, np.int32), np.arange(runs.size) - 1
    due[0] = runs.size - 1
    for atom in range(atom_count):
        voter = due[atom]
        while voter != NONE:
            run, following = runs[voter], also_due[voter]
            if atom:
                masses[classes[run]] -= weights[voter]
                votes[classes[run]] -= 1
            while ends[run] <= atom:
                run += 1
            masses[classes[run]] += weights[voter]
            votes[classes[run]] += 1
            if not is_listed[classes[run]]:
                listed[running], is_listed[classes[run]] = classes[run], True
                running += 1
            runs[voter], also_due[voter], due[ends[run]] = run, due[ends[run]], voter
            voter = following

        first = rows
        for choice in listed[:running]:
            is_listed[choice] = votes[choice] > 0
            if votes[choice]:
                listed[rows - first] = choices[rows] = choice
                atoms[rows], counts[rows] = atom, votes[choice]
                shares[rows] = masses[choice] / (total - masses[VOID])
                rows += 1
        running = rows - first
    return atoms[:rows], choices[:rows], shares[:rows], counts[:rows]
