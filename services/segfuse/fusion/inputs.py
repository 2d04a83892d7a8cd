"""Checking what is to be fused. The service runs this too, so it loads no kernel."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Doubles, Labels
from segfuse.core.geometry import check_size
from segfuse.core.label_map import LabelMap, as_labels
from segfuse.core.limits import Limits
from segfuse.core.masks import Mask, Masks, check_masks
from segfuse.errors import InputError

Map = NDArray[Any] | LabelMap | Sequence[Mask]
"""An (H, W) label map, or a stack of masks: (N, H, W) booleans, or what `read_masks` gives."""


def checked_maps(
    maps: Iterable[Map] | Map, names: Sequence[str] | None, limits: Limits
) -> Iterator[Labels | LabelMap | Masks]:
    """The maps one at a time, so that only one need be in memory. Their count is checked last."""
    if isinstance(maps, str | bytes) or not isinstance(maps, Iterable):
        raise InputError(f"the maps are of type {type(maps).__name__}: pass a list of arrays")
    alone = _is_stack(maps) or (isinstance(maps, np.ndarray) and maps.ndim <= 2)
    if (
        isinstance(maps, np.ndarray)
        and not alone
        and maps.size
        and 0 <= maps.min() < maps.max() == 1
    ):
        raise InputError(
            "an array of 0 and 1 may be masks of different things, or maps of one: "
            "pass array.astype(bool) for the first, and list(array) for the second"
        )
    given: Iterable[Any] = [maps] if alone else maps
    count, stack = 0, False
    first_shape: tuple[int, ...] = ()
    for count, each in enumerate(given, 1):
        name = name_of(count - 1, names)
        try:
            stack = _is_stack(each)
            checked = _masks(each, limits) if stack else _labels(each)
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None
        shape = shape_of(checked)
        first_shape = shape if count == 1 else first_shape
        check_size(name_of(0, names), first_shape, name, shape)
        yield checked

    if count < 2 and not stack:
        there = f"{name_of(0, names)} is the only map" if count else "there are no maps"
        raise InputError(f"{there}: give two or more to fuse, or one stack of masks")
    if names is not None and len(names) != count:
        raise InputError(f"there are {len(names)} names for {count} maps: give one for each")


def checked_weights(given: Collection[float] | None, count: int) -> Doubles:
    weights = np.ones(count) if given is None else np.array(given, float)
    if weights.size != count:
        raise InputError(f"there are {weights.size} weights for {count} maps: give one for each")
    if not weights.any():
        raise InputError("every weight is 0: give at least one map more")
    return weights


def name_of(index: int, names: Sequence[str] | None) -> str:
    return names[index] if names is not None and index < len(names) else f"map {index}"


def shared_meaning(maps: Sequence[LabelMap], names: Sequence[str]) -> dict[str, Any]:
    """The kind, segment table, geometry and dtype that a consensus takes over from its maps."""
    placed = [(name, m.geometry) for name, m in zip(names, maps, strict=True) if m.geometry]
    for (name, geometry), (other_name, other) in product(placed[:1], placed[1:]):
        if not geometry.matches(other, maps[0].shape):
            raise InputError(
                f"{name} has {geometry}, but {other_name} has {other}: resample them to one grid"
            )
    kinds = {each.kind for each in maps}
    classes = [each.table for each in reversed(maps) if each.has_class_ids]
    dtype = np.result_type(*{each.dtype for each in maps})  # a float, if uint64 meets a signed type
    return {
        "kind": kinds.pop() if len(kinds) == 1 else "regions",
        "table": {id_: info for table in classes for id_, info in table.items()},
        "geometry": placed[0][1] if placed else None,
        "dtype": dtype if dtype.kind != "f" else np.dtype(np.int32),
    }


def shape_of(checked: Labels | LabelMap | Masks) -> tuple[int, ...]:
    if isinstance(checked, np.ndarray | LabelMap):
        return checked.shape
    return checked[0].height, checked[0].width


def _is_stack(given: object) -> bool:
    if isinstance(given, np.ndarray):
        return given.ndim == 3 and given.dtype == bool
    return isinstance(given, Sequence) and len(given) > 0 and all(type(m) is Mask for m in given)


def _masks(stack: Any, limits: Limits) -> Masks:
    if isinstance(stack, np.ndarray) and stack.size == 0:
        raise InputError(f"the stack of masks has shape {stack.shape}, so no pixels")
    masks = [mask if isinstance(mask, Mask) else Mask.of(mask) for mask in stack]
    check_masks(masks, limits)
    return masks


def _labels(given: Any) -> Labels | LabelMap:
    if isinstance(given, LabelMap):
        if given.runs.depth:
            raise InputError(f"it has shape {given.shape}: pass an (H, W) label map")
        return given
    if not isinstance(given, np.ndarray):
        raise InputError(
            f"it is of type {type(given).__name__}: pass a NumPy array, "
            "from segfuse.read_labels(path) or numpy.asarray(labels)"
        )
    if np.ma.is_masked(given):
        raise InputError("it is a masked array: fill it with an unused id, and pass that as void")
    if given.ndim == 3:
        raise InputError(
            f"it has shape {given.shape}: pass an (H, W) label map, or (N, H, W) masks as booleans"
        )
    labels = as_labels(given)
    if labels.dtype == np.uint64 and labels.max() >= 2**63:
        raise InputError(f"it has the id {labels.max()}: renumber it with ids below 2**63")
    return labels
