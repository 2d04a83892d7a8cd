"""Running a criterion that finds regions, on maps of any kind."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from segfuse.core.arrays import group_argmax
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import masked, relabel
from segfuse.core.runs import Runs
from segfuse.fusion import vote
from segfuse.fusion.atoms import Atoms
from segfuse.fusion.criteria import CommonFuseOptions
from segfuse.fusion.ids import with_input_ids
from segfuse.fusion.specks import without_slivers
from segfuse.fusion.task import FusionTask, Verdict

FindRegions = Callable[[FusionTask, Any], Runs]


def fuse(find: FindRegions, task: FusionTask, options: CommonFuseOptions) -> Verdict:
    """Where there is a background, a vote draws it, and the criterion divides the rest.

    Left to these criteria, which weigh by area or by length, a large background swallows objects.
    """
    if task.maps[0].kind == "regions":
        return Verdict(with_input_ids(_tidy(find, task, options), task.maps, task.weights))
    voted = vote.fuse(task, options)
    if voted.fused.foreground.size == 0 or (voted.classes is not None and voted.classes.size < 3):
        return voted
    objects = voted.fused.runs
    objects = relabel(objects, np.isin(objects.labels, voted.fused.foreground).astype(np.int32))
    inside = [
        replace(each, runs=masked(each.runs, objects), void=each.void or 0) for each in task.maps
    ]
    regions = _tidy(find, task._replace(maps=inside), options)
    both = Atoms.of([regions, voted.fused.runs])
    region, winner = both.regions
    if task.maps[0].has_class_ids:
        return voted._replace(fused=_by_region(both, voted.fused, task))
    background = int(region.max()) + 1
    labels = np.where(region == VOID, background * (winner != VOID), region)
    return Verdict(with_input_ids(both.painted(labels), task.maps, task.weights, background))


def _tidy(find: FindRegions, task: FusionTask, options: CommonFuseOptions) -> Runs:
    regions = find(task, options)
    return regions if options["keep_specks"] else without_slivers(regions, task)


def _by_region(both: Atoms, voted: LabelMap, task: FusionTask) -> LabelMap:
    """Each region takes the class that won most of it, wherever some map gave that class."""
    region, winner = both.regions
    best = group_argmax(region, both.areas)
    main = np.zeros(region.max() + 1, np.int32)
    main[region[best]] = winner[best]
    proposed = both.painted(np.where(region == VOID, winner, main[region]))

    atoms = Atoms.of([voted.runs, proposed, *task.runs])
    won, wanted = map(atoms.regions_in, atoms.maps[:2])
    changed = np.flatnonzero(won != wanted)
    is_given = np.zeros(won.size, bool)
    for each in task.maps:
        given = each.runs.labels_within(atoms.pixels[changed])
        is_given[changed] |= (each.ids[given] == voted.ids[wanted[changed]]) & (given != VOID)
    return replace(voted, runs=atoms.painted(np.where(is_given, wanted, won)))
