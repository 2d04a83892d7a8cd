"""Which class each map gives each atom, and which class wins there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import NONE, Bools, Doubles, Indices, Ints, Longs, group_argmax, group_sums
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import relabel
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
    """Their `regions` are the classes."""
    ids: Longs
    """Each class's id, after a first entry for `VOID`."""
    weights: Doubles
    background: int = NONE

    @classmethod
    def of(cls, maps: Sequence[LabelMap], weights: Doubles) -> "Ballots":
        """Those of maps whose ids mean the same."""
        known = np.unique(np.concat([each.ids[1:] for each in maps]))
        atoms = Atoms.of([each.runs for each in maps])
        for row, each in zip(atoms.regions, maps, strict=True):
            row[:] = np.append(VOID, known.searchsorted(each.ids[1:]) + 1)[row]
        background = int(known.searchsorted(0)) + 1 if 0 in known else NONE
        return cls(atoms, np.append(maps[0].ids[VOID], known), weights, background)

    @classmethod
    def aligned(cls, reference: LabelMap, maps: Sequence[LabelMap], weights: Doubles) -> "Ballots":
        """Those of any maps: a region stands for its match in the reference, or where it lies."""
        renamed = []
        for each in maps:
            table, classes = ContingencyTable.of(each, reference), np.zeros(each.ids.size, np.int32)
            for best in group_argmax(table.first, table.shared), table.mutual_best():
                classes[table.first[best]] = table.second[best]
            renamed.append(relabel(each.runs, classes[each.runs.labels]))
        return cls(Atoms.of(renamed), reference.ids, weights)

    @cached_property
    def tally(self) -> Tally:
        atom, choice, share, count = _tally(self.atoms.regions, self.weights, self.ids.size)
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
        rows = rows[np.lexsort((-choice[rows], areas[choice[rows]]))]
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
    classes: Ints, weights: Doubles, class_count: int
) -> tuple[Indices, Ints, Doubles, Ints]:
    room = classes.shape[1] * min(len(classes), class_count)  # pages that stay untouched are free
    atoms, choices = np.empty(room, np.intp), np.empty(room, np.int32)
    shares, counts = np.empty(room), np.empty(room, np.int32)
    row_of, rows = np.full(class_count, NONE, np.intp), 0
    for atom in range(classes.shape[1]):
        first, voting = rows, 0.0
        for voter, choice in enumerate(classes[:, atom]):
            if choice == VOID:
                continue
            if row_of[choice] < first:
                atoms[rows], choices[rows], shares[rows], counts[rows] = atom, choice, 0, 0
                row_of[choice], rows = rows, rows + 1
            shares[row_of[choice]] += weights[voter]
            counts[row_of[choice]] += 1
            voting += weights[voter]
        for row in range(first, rows):
            shares[row] /= voting
    return atoms[:rows], choices[:rows], shares[:rows], counts[:rows]
