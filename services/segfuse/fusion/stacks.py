"""From a stack of overlapping masks to one partition."""

from dataclasses import replace

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.adjacency import run_graph
from segfuse.core.arrays import Ints, Longs, group_sums
from segfuse.core.components import label_components
from segfuse.core.label_map import LabelMap
from segfuse.core.masks import Masks
from segfuse.core.runs import Runs
from segfuse.fusion.specks import LEAST_IOU, absorb, speck_area

DUPLICATE_IOU = 0.8


def flatten(masks: Masks, void: int | None = None) -> LabelMap:
    """Mask i has the id i + 1, and 0 is where there is none. Small masks lie on top of large ones.

    A mask that nearly equals a larger one joins it, and slivers that peep out from under other
    masks join their neighbours. The ids skip a `void` above 0.
    """
    areas = np.array([0, *(mask.area for mask in masks)])
    columns = np.zeros((masks[0].width, masks[0].height), np.int32)  # RLE runs down the columns
    overlaps = np.zeros_like(areas)
    for index in np.argsort(-areas[1:], kind="stable").tolist():
        paint_mask(columns.reshape(-1), masks[index].counts.cumsum(), index + 1, areas, overlaps)

    runs = Runs.encode(columns)
    numbers = label_components(run_graph(runs), runs.labels, 0)
    sizes = group_sums(numbers, runs.lengths)[numbers]
    largest = np.zeros(areas.size)
    np.maximum.at(largest, runs.labels, sizes)
    is_hidden = group_sums(runs.labels, runs.lengths, areas.size) < LEAST_IOU * areas
    is_scrap = is_hidden[runs.labels] | (sizes < LEAST_IOU * largest[runs.labels])
    slivers = (sizes <= speck_area(runs)) & (sizes < LEAST_IOU * areas[runs.labels]) & is_scrap
    runs = absorb(runs, slivers)
    if void is not None and 0 < void < areas.size:
        runs = runs._replace(labels=runs.labels + (runs.labels >= void))
    return replace(LabelMap.of(runs.decode().T, void), kind="instances")


@kernel
def paint_mask(
    canvas: Ints,
    ends: Longs,
    label: int,
    areas: Longs,
    overlaps: Longs,
) -> None:
    """Paint a mask with its label, or with that of its duplicate. `overlaps` is 0, and stays so."""
    area, chosen = areas[label], label
    for run in range(1, ends.size, 2):
        for under in canvas[ends[run - 1] : ends[run]]:
            overlaps[under] += 1
            if under and overlaps[under] >= DUPLICATE_IOU * (area + areas[under] - overlaps[under]):
                chosen = under
    for run in range(1, ends.size, 2):
        for pixel in range(ends[run - 1], ends[run]):
            overlaps[canvas[pixel]], canvas[pixel] = 0, chosen
