"""What three axes of booleans are: a volume, masks of many things, or many masks of one."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.label_map import Kind, LabelMap
from segfuse.core.masks import Mask
from segfuse.errors import InputError
from segfuse.inputs.grids import shape_of
from segfuse.inputs.sources import Input, Map, are_masks
from segfuse.io.source import is_source

APART, JOINED = 0.05, 0.55  # IoUs of neighbouring slices
MANY_SLICES = 8
ALIKE = 0.6  # the usual IoU of a mask with the majority of the masks


def separate_maps(maps: Any, kind: Kind | None) -> Iterable[Map]:
    """The maps in the first argument of `fuse`, which may be one array of them all, or one file."""
    if is_source(maps) or isinstance(maps, LabelMap) or (are_masks(maps) and maps):
        return [maps]
    if not isinstance(maps, Iterable):
        raise InputError(f"the maps are of type {type(maps).__name__}: pass arrays or paths")
    if not isinstance(maps, np.ndarray):
        return maps
    is_binary = maps.ndim == 3 and maps.size and maps.dtype.kind != "f" and maps.max() == 1
    if is_binary and maps.min() >= 0 and not _are_of_one_thing(maps, kind):
        return [maps.astype(bool, copy=False)]
    return list(maps) if maps.ndim > 2 else [maps]


def with_stacks(inputs: Sequence[Input], kind: Kind | None) -> list[Input]:
    """Three axes of booleans are stacks of masks, unless all inputs are volumes of one shape."""
    arrays = {
        index: content
        for index, (_, content) in enumerate(inputs)
        if isinstance(content, LabelMap) and content.dtype == bool and content.runs.depth
    }
    if len(inputs) == len(arrays) == 1:
        if _are_of_one_thing(masks := arrays[0].decode(), kind):
            return [Input(f"{inputs[0].name}[{n}]", LabelMap.of(m)) for n, m in enumerate(masks)]
    elif len({shape_of(content) for _, content in inputs}) == 1 and (
        len(arrays) < len(inputs) or _are_volumes(list(arrays.values()), kind)
    ):
        return list(inputs)
    return [
        each._replace(content=list(map(Mask.of, arrays[n].decode()))) if n in arrays else each
        for n, each in enumerate(inputs)
    ]


def _are_of_one_thing(masks: NDArray[Any], kind: Kind | None) -> bool:
    """Whether the masks in one (N, H, W) array are opinions on the same thing."""
    if kind:
        return kind in ("classes", "probabilities")
    areas = np.array([np.count_nonzero(mask) for mask in masks])
    if not areas.any():
        return False
    votes = masks.sum(axis=0, dtype=np.min_scalar_type(len(masks)))
    common = votes > np.count_nonzero(areas) // 2
    shared = np.array([np.count_nonzero(mask[common]) for mask in masks[areas > 0]])
    ious = shared / (areas[areas > 0] + np.count_nonzero(common) - shared)
    all_meet, are_alike = 1 < votes.max() == len(ious), np.median(ious) > ALIKE
    if all_meet and are_alike:
        return True
    of_one_size = areas.max() < 1.5 * areas[areas > 0].min()
    most_meet = (of_one_size or votes.max() > 2) and np.median(ious) > ALIKE / 4
    if masks.dtype == bool and (len(masks) == 1 or not (all_meet or most_meet or are_alike)):
        return False
    raise InputError(
        f"the array's {len(masks)} masks may be of different things, or all of one: "
        "give kind='instances' for the first, or kind='classes' for the second"
    )


def _are_volumes(arrays: Sequence[LabelMap], kind: Kind | None) -> bool:
    """Whether some boolean arrays of one shape are volumes, and not stacks of masks."""
    if kind:
        return kind in ("classes", "probabilities")
    areas, shared = np.sum([_overlaps(each) for each in arrays], axis=0)
    # Few stacks have an empty mask, or many of one size, as a vessel's slices are.
    has_gaps, overlap = (
        not areas.all(),
        shared.sum() / max(areas[1:].sum() + areas[:-1].sum() - shared.sum(), 1),
    )
    has_neighbours = (areas[1:] * areas[:-1]).any()
    if (
        (overlap > APART or not has_neighbours)
        if has_gaps
        else overlap >= JOINED or areas.size == 1
    ):
        return True
    is_steady = areas.size > MANY_SLICES and areas.std() < areas.mean() / 5
    if overlap <= APART and not (has_gaps or is_steady):
        return False
    if overlap > JOINED / 2 and areas.size > MANY_SLICES:
        return True
    raise InputError(
        f"the boolean arrays of shape {arrays[0].shape} may be volumes, or stacks of masks: "
        "give kind='classes' for volumes, or kind='instances' for stacks"
    )


def _overlaps(volume: LabelMap) -> NDArray[Any]:
    """The area of each slice, and how much of it the slice before has too."""
    runs, plane = volume.runs, volume.runs.height * volume.runs.width
    is_inside = volume.ids[runs.labels] != 0
    before = np.cumulative_sum(runs.lengths * is_inside, include_initial=True)
    starts, ends = runs.bounds[:-1][is_inside], runs.bounds[1:][is_inside]
    shared = np.interp(ends - plane, runs.bounds, before) - np.interp(
        starts - plane, runs.bounds, before
    )
    return np.array(
        [np.bincount(starts // plane, each, runs.depth) for each in (ends - starts, shared)]
    )
