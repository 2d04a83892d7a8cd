"""From a stack of overlapping masks to one partition."""

import zlib
from dataclasses import replace

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.adjacency import run_graph
from segfuse.core.arrays import Ints, Longs, group_sums
from segfuse.core.components import absorbed_labels, label_components
from segfuse.core.label_map import LabelMap, SegmentInfo
from segfuse.core.masks import Masks
from segfuse.core.runs import Runs
from segfuse.errors import InputError

DUPLICATE_IOU = 0.8
SCRAP = 1 / 3  # of a mask


def flatten(masks: Masks, void: int | None = None, *, by_category: bool = False) -> LabelMap:
    """Mask i has the id i + 1, and 0 is where there is none. Small masks lie on top of large ones.

    A mask that nearly equals a larger one joins it, and slivers that peep out from under other
    masks join their neighbours. One that is scored at under half of another lies beneath it,
    whatever their sizes. The ids skip a `void` above 0. Or they are the masks' categories.
    """
    areas = np.array([0, *(mask.area for mask in masks)])
    columns = np.zeros((masks[0].width, masks[0].height), np.int32)  # RLE runs down the columns
    overlaps, shown = np.zeros_like(areas), list(masks)
    for index in _bottom_first(masks):
        ends = masks[index].counts.cumsum()
        joined = paint_mask(columns.reshape(-1), ends, index + 1, areas, overlaps) - 1
        if (masks[index].score or 0) > (shown[joined].score or 0):
            shown[joined] = masks[index]

    runs = Runs.encode(columns)
    numbers = label_components(run_graph(runs), runs.labels, 0)
    sizes = group_sums(numbers, runs.lengths)[numbers]
    largest = np.zeros(areas.size)
    np.maximum.at(largest, runs.labels, sizes)
    visible = (group_sums(runs.labels, runs.lengths, areas.size) / areas.clip(1))[runs.labels]
    is_scrap = (visible < SCRAP) | ((visible < 1) & (sizes < SCRAP * largest[runs.labels]))
    slivers = (
        (sizes <= max(32, areas.max() // 500)) & (sizes < SCRAP * areas[runs.labels]) & is_scrap
    )
    runs = runs._replace(labels=absorbed_labels(runs, slivers))
    ids = np.arange(areas.size, dtype=np.int32)
    if by_category:
        if any(mask.category == 0 for mask in masks):
            raise InputError("a mask has category_id 0, which is the background's: count from 1")
        ids[1:] = [mask.category or 1 for mask in shown]
    elif void is not None and void > 0:
        ids += ids >= void
    table = {
        id_: SegmentInfo(mask.name)
        if by_category
        else SegmentInfo(mask.name, None, mask.score, mask.category)
        for id_, mask in zip(ids[1:].tolist(), shown, strict=True)
    }
    table = {id_: info for id_, info in table.items() if info != SegmentInfo()}
    return replace(LabelMap.of(runs.expand(ids[runs.labels]).T, void), table=table)


def _bottom_first(masks: Masks) -> list[int]:
    scores = np.array([1 if mask.score is None else mask.score for mask in masks]).clip(1e-9)
    halvings = np.log2(scores.max() / scores).astype(int)
    # The order of the list decides nothing.
    outlines = np.array([zlib.crc32(mask.counts.tobytes()) for mask in masks])
    areas = np.array([mask.area for mask in masks])
    return list(np.lexsort((scores, outlines, -areas, -halvings)).tolist())


@kernel
def paint_mask(
    canvas: Ints,
    ends: Longs,
    label: int,
    areas: Longs,
    overlaps: Longs,
) -> int:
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
    return chosen
