"""The F-measure ICM on anyone's maps, which may abstain and have regions in pieces."""

from dataclasses import replace

import numpy as np

from segfuse.core.components import connected_components
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.errors import InputError
from segfuse.fusion import voi
from segfuse.fusion.criteria import FmeasureFuseOptions
from segfuse.fusion.fmeasure import icm
from segfuse.fusion.task import FusionTask


def fuse(task: FusionTask, options: FmeasureFuseOptions) -> Runs:
    if task.runs[0].depth:
        raise InputError("the criterion fmeasure draws boundaries in 2-D: use voi for volumes")
    maps = list(map(_without_background, task.maps))
    members, void = task.runs, None
    if any(each.abstains for each in maps):
        atoms = voi.atoms_for(maps, task.weights)
        guess = voi.cluster_atoms(atoms, maps, task.weights)
        members = [
            atoms.painted(atoms.completed(each, guess)) if each.abstains else each.runs
            for each in maps
        ]
        void = atoms.runs.expand(~atoms.voted[atoms.runs.labels])
    labels = icm.fuse(
        [connected_components(runs) for runs in members],
        alpha=options["alpha"],
        tau=options["tau"],
        tolerance=options["tolerance"],
        priors=task.weights,
        threads=task.threads,
        device=task.device,
        progress=task.progress,
    ).labels
    if void is not None:
        labels[void] = VOID
    return connected_components(Runs.encode(labels))


def _without_background(objects: LabelMap) -> LabelMap:
    """Its scraps along the rims of the voted objects would each count as a region."""
    labels = objects.runs.labels
    kept = relabel(objects.runs, labels * np.isin(labels, objects.foreground))
    return replace(objects, runs=kept)
