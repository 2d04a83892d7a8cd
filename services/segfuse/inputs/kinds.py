"""Finding out what the ids of some maps mean, from how the maps agree."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np

from segfuse.core.adjacency import run_graph
from segfuse.core.components import connected_components, label_components
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, Kind, LabelMap

SAMPLE = 9  # maps that are compared, so that the cost does not grow with their number
FEW = 3  # segments, which may well have the same ids, or others, by chance
MOST_CLASSES = 1024


def kind_of(maps: Sequence[LabelMap], expected: Kind | None, in_doubt: bool) -> tuple[Kind, str]:
    """The kind of maps in their canonical order, and the reason.

    `in_doubt` says whether ids that could be either are classes.
    """
    said = {each.kind for each in maps if each.kind}
    if expected == "classes":
        return expected, "the criterion is one for classes"
    if len(said) == 1:
        return said.pop(), "their source says so"
    drawn = [each for each in maps if each.foreground.size][:SAMPLE]
    pairs = list(zip(drawn, drawn[1:] + drawn[:1], strict=True))
    pool = np.unique(np.concat([each.ids[each.foreground] for each in maps])).size
    if pool < 2 and not in_doubt and any(starmap(_are_inverse, pairs)):
        return "regions", "they divide the picture in two, and some with the ids swapped"
    if pool < 2:
        return "classes", "they are binary masks"
    if expected:
        return _without_classes(maps)[0], "the criterion does not look at ids"
    if any(info.name for each in maps for info in each.table.values()):
        return "classes", "their ids have names"

    same, different = np.sum([(0, 0), *starmap(_matches, pairs)], axis=0)
    most = max(each.foreground.size for each in drawn)
    is_numbered = all(map(_is_numbered, drawn))
    if most <= FEW:
        if same and not different:
            return "classes", "they give the same places the same ids"
        if not is_numbered and (same or most == 1 or pool <= FEW):
            return "classes", "their few ids are not numbered from 1, as objects would be"
        if is_numbered and (in_doubt or not different or any(map(_is_scattered, drawn))):
            return "classes", "they share a few ids"
        return _without_classes(drawn)
    agree = same > different or (in_doubt and same == different > 0)
    if agree and most <= MOST_CLASSES and not (is_numbered and _only_count(drawn, same, different)):
        return "classes", "they give the same places the same ids"
    return _without_classes(drawn)


def _without_classes(maps: Sequence[LabelMap]) -> tuple[Kind, str]:
    if 2 * sum(map(has_background, maps)) >= len(maps):
        return "instances", "their objects lie on a background of 0, and the ids differ"
    return "regions", "they divide the whole picture, and the ids differ"


def separate_objects(mask: LabelMap) -> LabelMap:
    """A binary mask as instances: one for each connected piece."""
    is_inside = (mask.ids != 0)[mask.runs.labels] & (mask.runs.labels != VOID)
    pieces = label_components(run_graph(mask.runs), is_inside.astype(np.int32), 0).astype(np.int64)
    if pieces.max() < 2:
        return mask
    pieces += pieces >= mask.void if mask.void and mask.void > 0 else 0
    return mask.with_run_ids(np.where(is_inside, pieces, mask.ids[mask.runs.labels]))


def has_background(label_map: LabelMap) -> bool:
    """Whether most segments border on id 0, and that is no mere margin. Its area plays no part."""
    runs = label_map.runs
    is_zero = (label_map.ids == 0)[runs.labels] & (runs.labels != VOID)
    is_drawn = ~is_zero
    if not label_map.foreground.size or not is_drawn.any():
        return True
    *rows, x = np.unravel_index(runs.bounds[:-1][is_drawn], runs.shape)
    box = np.prod(np.ptp(rows, axis=1) + 1) * ((x + runs.lengths[is_drawn]).max() - x.min())
    in_row = runs.bounds[1:-1] % runs.width > 0
    beside = np.append(False, is_zero[:-1] & in_row) | np.append(is_zero[1:] & in_row, False)
    bordering = np.count_nonzero(np.bincount(runs.labels[beside & is_drawn], minlength=1)[1:])
    return bool(2 * bordering > label_map.foreground.size and runs.lengths[is_drawn].sum() < box)


def _matches(one: LabelMap, other: LabelMap) -> tuple[int, int]:
    """Of the segments that both maps drew alike, how many have the same id, and how many not."""
    table = ContingencyTable.of(one, other)
    best = table.mutual_best()
    here, there = one.ids[table.first[best]], other.ids[table.second[best]]
    is_match = (here != 0) & (there != 0) & ((table.iou[best] > 0.5) | (here == there))
    return int((is_match & (here == there)).sum()), int((is_match & (here != there)).sum())


def _are_inverse(one: LabelMap, other: LabelMap) -> bool:
    """Whether each of two binary masks is mostly the other's background."""
    table = ContingencyTable.of(one, other)
    return bool(
        np.count_nonzero((table.iou > 0.75) & (one.ids[table.first] != other.ids[table.second]))
        == 2
    )


def _only_count(maps: Sequence[LabelMap], same: int, different: int) -> bool:
    """Whether ids from 1 up agree only because each map counted its segments in a like order."""
    if same < sum(each.foreground.size for each in maps) / 2 and not any(map(has_background, maps)):
        return True
    # One object that a map lacks shifts all its later ids.
    counts = [each.foreground.size for each in maps]
    is_uneven = max(counts) > min(counts) > 3 * FEW
    return bool(different) and (is_uneven or all(map(_is_in_reading_order, maps)))


def _is_numbered(label_map: LabelMap) -> bool:
    ids = label_map.ids[label_map.foreground]
    ids = ids[:-1] if ids[-1] == 255 and ids.size > 1 else ids  # often a mark for "ignore"
    return bool(ids[0] == 1 and ids[-1] == ids.size)


def _is_in_reading_order(label_map: LabelMap) -> bool:
    firsts = np.unique(label_map.runs.labels, return_index=True)[1][-label_map.foreground.size :]
    return bool((np.diff(firsts) > 0).all())


def _is_scattered(label_map: LabelMap) -> bool:
    """Whether a segment is in several large pieces, as a class may be and an object is not."""
    table = ContingencyTable.of(label_map, LabelMap.numbered(connected_components(label_map.runs)))
    is_large = (table.iou > 0.2) & (label_map.ids[table.first] != 0)
    return bool(np.bincount(table.first[is_large], minlength=1).max() > 1)
