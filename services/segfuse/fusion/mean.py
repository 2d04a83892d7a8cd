"""The vote on probabilities: their weighted mean, and the likeliest class of that."""

from dataclasses import replace

import numpy as np

from segfuse.core.arrays import Bools, Floats, Indices, Labels
from segfuse.core.label_map import LabelMap
from segfuse.core.probabilities import likeliest
from segfuse.core.strips import strips
from segfuse.core.value_map import ValueMap
from segfuse.fusion.task import FusionTask, Verdict

PLAUSIBLE = 0.25


def fuse_probabilities(task: FusionTask, fused: LabelMap | None = None) -> Verdict:
    """The mean, with its likeliest classes unless a vote has `fused` them already."""
    mean = _mean(task)
    fused = fused or likeliest(mean, task.maps[0].void)
    return Verdict(fused, np.arange(len(mean.values)), lambda: _without_nan(mean))


def is_plausible(task: FusionTask, pixels: Indices, classes: Labels) -> Bools:
    """Whether any map gives each of some flat pixels a fair probability of this class."""
    found = np.zeros(pixels.size, bool)
    for values in _inputs(task):
        own = values[classes, pixels] if len(values) > 1 else abs(1 - classes - values[0, pixels])
        found |= own >= PLAUSIBLE
    return found


def _inputs(task: FusionTask) -> list[Floats]:
    """`[class, pixel]` for each map, or the one channel of the foreground if all have only that."""
    count = max((len(each.values) for each in task.probabilities if each), default=1)
    given = zip(task.probabilities, task.maps, strict=True)
    return [_channels(own or each, count)[-count:] for own, each in given]


def _mean(task: FusionTask) -> ValueMap:
    """NaN where every map abstains."""
    inputs = _inputs(task)
    count = len(inputs[0])
    mean = np.empty((max(count, 2), inputs[0].shape[1]), np.float32)
    may_abstain = any(each.abstains for each in task.maps)
    for part in strips(mean.shape[1], count):
        # In 64 bits, so that the order of the sum does not show in the 32 that are kept.
        total, voting = np.zeros((count, part.stop - part.start)), np.zeros(1)
        for values, weight in zip(inputs, task.weights, strict=True):
            own = values[:, part]
            votes = ~np.isnan(own).any(axis=0) if may_abstain else np.ones(1, bool)
            total += weight * (np.where(votes, own, 0) if may_abstain else own)
            voting = voting + weight * votes
        mean[-count:, part] = total / np.where(voting > 0, voting, np.nan)
    if count == 1:
        np.subtract(1, mean[1], out=mean[0])
    return ValueMap(mean, task.maps[0].shape)


def _channels(given: ValueMap | LabelMap, count: int) -> Floats:
    """`[class, pixel]`, with at least `count` channels."""
    if isinstance(given, LabelMap):
        values = (given.ids == np.arange(max(count, 2))[:, None]).astype(np.float32)
        values[:, 0] = np.nan
        given = ValueMap.on_runs(given.runs, values)
    values = given.decode().reshape(len(given.values), -1)
    return np.concat([1 - values, values]) if len(values) < count else values


def _without_nan(mean: ValueMap) -> ValueMap:
    return replace(mean, values=np.nan_to_num(mean.values, copy=False))
