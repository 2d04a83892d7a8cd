"""The criterion `vote`: a weighted vote, for maps whose ids mean the same everywhere."""

from collections.abc import Sequence

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Doubles, Ints, Longs, group_argmax
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.fusion.atoms import Atoms
from segfuse.fusion.criteria import CommonFuseOptions
from segfuse.fusion.specks import without_specks
from segfuse.fusion.task import FusionTask

TIE = 1 + 1e-9  # sums of equal weights may differ in their last bit


def fuse(task: FusionTask, options: CommonFuseOptions) -> LabelMap:
    atoms, ids = class_atoms(task.maps)
    fused = atoms.painted(winners(atoms.regions, task.weights, ids.size))
    if not options["keep_specks"]:
        # A pixel of a speck may only take a class that some map gave it.
        won = atoms.run_labels(fused)
        cleaned = atoms.run_labels(without_specks(fused, task.runs, task.weights))
        changed = np.flatnonzero(won != cleaned)
        given = (atoms.regions[:, atoms.runs.labels[changed]] == cleaned[changed]).any(axis=0)
        won[changed[given]] = cleaned[changed[given]]
        fused = relabel(atoms.runs, won)
    return LabelMap(fused, ids, task.maps[0].void)


def class_atoms(maps: Sequence[LabelMap]) -> tuple[Atoms, Longs]:
    """The maps' atoms with classes in place of regions, and each class's id."""
    known = np.unique(np.concatenate([each.ids[1:] for each in maps]))
    atoms = Atoms.of([each.runs for each in maps])
    for row, each in zip(atoms.regions, maps, strict=True):
        row[:] = np.append(VOID, known.searchsorted(each.ids[1:]) + 1)[row]
    return atoms, np.append(maps[0].ids[VOID], known)


def aligned_vote(reference: LabelMap, maps: Sequence[LabelMap], weights: Doubles) -> Runs:
    """A vote of any maps: a region stands for the one of the reference that holds most of it."""
    renamed = []
    for each in maps:
        table, classes = ContingencyTable.of(each, reference), np.zeros(each.ids.size, np.int32)
        best = group_argmax(table.first, table.shared)
        classes[table.first[best]] = table.second[best]
        renamed.append(relabel(each.runs, classes[each.runs.labels]))
    atoms = Atoms.of(renamed)
    return atoms.painted(winners(atoms.regions, weights, reference.ids.size))


@kernel
def winners(classes: Ints, weights: Doubles, class_count: int) -> Ints:
    """The heaviest class in each column of `[map, atom]`. A tie goes to the earliest map."""
    votes = np.zeros(class_count)
    won = np.zeros(classes.shape[1], np.int32)
    for atom in range(won.size):
        for voter, weight in enumerate(weights):
            votes[classes[voter, atom]] += weight * (classes[voter, atom] != VOID)
        for choice in classes[:, atom]:
            if votes[choice] > TIE * votes[won[atom]]:
                won[atom] = choice
        for choice in classes[:, atom]:
            votes[choice] = 0
    return won
