"""Removing the specks that fusion leaves where boundaries cross, and only those."""

from collections.abc import Sequence

import numpy as np

from segfuse.core.adjacency import run_graph
from segfuse.core.arrays import Bools, Doubles, Ints
from segfuse.core.components import connected_components, label_components
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs

LEAST_IOU = 1 / 3  # with a connected piece of an input, for the input to have our piece
LEAST_SUPPORT = 0.25  # the share of the weight that has a small piece, for it to be no speck


def speck_area(runs: Runs) -> int:
    """The area of the largest piece that can be a speck."""
    return max(32, runs.height * runs.width // 2000)


def without_specks(fused: Runs, inputs: Sequence[Runs], weights: Doubles) -> Runs:
    """Give each small connected piece that few inputs have to its neighbour."""
    numbers = label_components(run_graph(fused), fused.labels, 0)
    pieces = LabelMap.numbered(fused._replace(labels=numbers))
    specks = pieces.areas <= speck_area(fused)
    specks[VOID] = False
    support = np.zeros(specks.size)
    for each, share in zip(inputs, weights / weights.sum(), strict=True):
        if specks.any():
            table = ContingencyTable.of(pieces, LabelMap.numbered(connected_components(each)))
            support[table.first[table.iou >= LEAST_IOU]] += share
            specks &= support < LEAST_SUPPORT
    return absorb(fused, specks[numbers]) if specks.any() else fused


def absorb(runs: Runs, doomed: Bools) -> Runs:
    """Give the pieces that some runs make up to the neighbour with the longest border."""
    graph = run_graph(runs)._replace(areas=(~doomed).astype(np.int32))
    groups = label_components(graph, runs.labels, 0)
    labels: Ints = np.zeros(groups.max() + 1, np.int32)
    labels[groups] = runs.labels  # for a group of specks alone, amid void
    labels[groups[~doomed]] = runs.labels[~doomed]
    return relabel(runs, labels[groups])
