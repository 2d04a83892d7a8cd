"""The criterion `nmf`: a factorisation of how often the maps put two atoms together."""

import numpy as np

from segfuse.core.label_map import VOID
from segfuse.core.runs import Runs
from segfuse.fusion import voi
from segfuse.fusion.criteria import NmfFuseOptions
from segfuse.fusion.factorisation import NmfProblem, factorise, indicator_matrix, kmeans_start
from segfuse.fusion.task import FusionTask


def fuse(task: FusionTask, options: NmfFuseOptions) -> Runs:
    atoms = voi.atoms_for(task.maps, task.weights)
    guess = voi.cluster_atoms(atoms, task.maps, task.weights)
    regions = np.array([atoms.completed(each, guess) for each in task.maps])
    indicators = indicator_matrix(regions, task.weights)
    problem = NmfProblem.of(indicators, atoms.graph(), options["smoothness"])
    if options["clusters"] is None:
        start = np.unique(guess, return_inverse=True)[1]
    else:
        start = kmeans_start(problem, options["clusters"] + (VOID in guess), options["seed"])
    clusters, _ = factorise(problem, start, task.progress)
    return atoms.painted((clusters + 1) * atoms.voted)
