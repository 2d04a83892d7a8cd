"""Removing the scraps that fusion leaves where boundaries cross, and only those."""

from collections.abc import Iterator

import numpy as np

from segfuse.core.adjacency import run_graph
from segfuse.core.arrays import Bools
from segfuse.core.components import absorbed_labels, label_components
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.fusion.task import FusionTask

LEAST_IOU = 1 / 3  # with a connected piece of an input, for the input to have our piece
LEAST_SUPPORT = 0.25 - 1e-9  # the share of the weight that has a piece, for it to stay
SPECK_AREA = 32  # a vote is overruled on no larger piece


def without_slivers(fused: Runs, task: FusionTask) -> Runs:
    """Give each piece that few inputs have to a neighbour, but not to one that all drew alike."""
    pieces = _pieces(fused)
    shares = task.weights / task.weights.sum()
    support, is_agreed = np.zeros(pieces.ids.size), np.ones(pieces.ids.size, bool)
    for table, share in zip(_tables(pieces, task), shares, strict=True):
        support[table.first[table.iou >= LEAST_IOU]] += share
        is_agreed[table.first[table.iou < 1]] = False
    is_sliver = ((support < LEAST_SUPPORT) & ~is_agreed)[pieces.runs.labels]
    if not is_sliver.any():
        return fused
    is_open = ~is_agreed[pieces.runs.labels]
    taken = absorbed_labels(fused._replace(labels=fused.labels * is_open), is_sliver)
    return relabel(fused, np.where(is_open, taken, fused.labels))


def specks(fused: Runs, task: FusionTask, background: int) -> Bools:
    """Which runs are in small pieces that few inputs have. The background has none."""
    pieces = _pieces(fused._replace(labels=fused.labels * (fused.labels != background)))
    is_speck, support = pieces.areas <= SPECK_AREA, np.zeros(pieces.ids.size)
    is_speck[VOID] = False
    whole = fused._replace(labels=pieces.runs.labels + 1)  # the rest counts in an input's area
    tables = _tables(LabelMap.numbered(whole), task)
    for share in task.weights / task.weights.sum():
        if is_speck.any():
            table = next(tables)
            support[table.first[table.iou >= LEAST_IOU] - 1] += share
            is_speck &= support < LEAST_SUPPORT
    return is_speck[pieces.runs.labels]


def _pieces(runs: Runs) -> LabelMap:
    """With the same runs."""
    return LabelMap.numbered(
        runs._replace(labels=label_components(run_graph(runs), runs.labels, 0))
    )


def _tables(pieces: LabelMap, task: FusionTask) -> Iterator[ContingencyTable]:
    """None is begun until the first is asked for."""
    yield from task.threads.map(lambda runs: ContingencyTable.of(pieces, _pieces(runs)), task.runs)
