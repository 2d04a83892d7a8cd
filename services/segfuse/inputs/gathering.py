"""Taking in the maps that are to be fused or scored."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segfuse.core.label_map import Kind, LabelMap
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.ordering import canonical_order
from segfuse.core.probabilities import likeliest
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.inputs.booleans import with_stacks
from segfuse.inputs.categories import with_common_categories
from segfuse.inputs.grids import on_one_grid, shape_of
from segfuse.inputs.legends import check_names, common_table, with_common_ids
from segfuse.inputs.shades import with_shades
from segfuse.inputs.sources import Content, Map, each_input


class Gathered(NamedTuple):
    """Maps on one grid, with one kind and one void."""

    maps: list[LabelMap]
    """Of probabilities, the likeliest classes."""
    names: tuple[str, ...]
    kind: Kind
    reason: str
    """Why they are of that kind, as the end of a sentence."""
    probabilities: Sequence[ValueMap | None]
    """Each map's own, if it came as probabilities."""
    has_stacks: bool
    order: Sequence[int]
    """Their `canonical_order`, if it was needed for finding the kind."""


def gather(
    maps: Iterable[Map],
    names: Sequence[str] | None = None,
    *,
    kind: Kind | None = None,
    void: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    image_id: int | str | None = None,
    expected: Kind | None = None,
    classes_in_doubt: bool = False,
    threads: int = 1,
    on_each: Callable[[int], None] = lambda count: None,
) -> Gathered:
    """Read the maps, and find their kind unless it is given.

    Ids are `expected` to be classes, or not to be, by someone who names a criterion. A few
    segments that are numbered from 1 may be either, and `classes_in_doubt` says which.
    """
    # Imported here, since they load Numba.
    from segfuse.inputs import kinds
    from segfuse.inputs.stacks import flatten

    inputs = []
    for each in each_input(maps, names, limits, kind=kind, image_id=image_id, threads=threads):
        # The ids of a map with a table may yet change, so its void waits.
        if isinstance(each.content, LabelMap) and not each.content.table:
            each = each._replace(content=LabelMap.of(each.content, void))
        inputs.append(each)
        on_each(len(inputs))
    if not inputs:
        raise InputError("there are no maps: give two or more")
    inputs = with_shades(with_stacks(inputs, kind), kind, expects_ids=expected is not None)
    named, contents = zip(*on_one_grid(inputs), strict=True)
    if not (shape := max(map(shape_of, contents))):
        of_image = "" if image_id is None else f" with image_id {image_id}"
        raise InputError(f"no input has a mask{of_image}, so there is nothing to work on")

    contents = with_common_categories(contents)
    soft = [each if isinstance(each, ValueMap) else None for each in contents]
    masks = [mask for each in contents if isinstance(each, Sequence) for mask in each]
    has_categories = all(mask.category is not None for mask in masks)
    by_category = kind == "classes" or (not kind and expected == "classes" and has_categories)

    def label_map(content: Content) -> LabelMap:
        if isinstance(content, ValueMap):
            return likeliest(content)
        if isinstance(content, LabelMap):
            return replace(content, dtype=np.dtype(np.uint8)) if content.dtype == bool else content
        if content:
            return flatten(content, void, by_category=by_category)
        return LabelMap.of(np.zeros(shape, np.uint8))

    has_objects = bool(masks) and not by_category  # whose tables are of objects, not of classes
    found = list(map(label_map, contents))
    if not (has_objects or kind):
        check_names(found, named)
    found = with_common_ids(found, void, by_name=not has_objects)
    if any(soft):
        _check_classes(named, soft, found)

    order: Sequence[int] = ()
    if kind:
        reason = "kind says so"
    elif any(soft):
        kind, reason = "probabilities", "their values lie between 0 and 1, or are shades of grey"
    elif has_objects:
        kind, reason = "instances", "they are stacks of masks"
    else:
        order = canonical_order(found)
        kind, reason = kinds.kind_of([found[index] for index in order], expected, classes_in_doubt)
    if kind == "instances" and not masks and all(each.foreground.size < 2 for each in found):
        found = list(map(kinds.separate_objects, found))

    placed = (each.geometry for each in found if each.geometry)
    geometry, table = max(placed, key=lambda g: g.is_placed, default=None), common_table(found)
    found = [
        replace(each, kind=kind, geometry=geometry, table=each.table if has_objects else table)
        for each in found
    ]
    return Gathered(found, named, kind, reason, soft, bool(masks), order)


def _check_classes(
    names: Sequence[str], soft: Sequence[ValueMap | None], maps: Sequence[LabelMap]
) -> None:
    """Probabilities must be of the same classes, and ids beside them must count those from 0."""
    counts = [max(len(each.values), 2) if each else 0 for each in soft]
    first, count = next((name, count) for name, count in zip(names, counts, strict=True) if count)
    for name, own, each in zip(names, counts, maps, strict=True):
        if own not in (0, count) or not np.isin(each.ids[each.present], range(count)).all():
            raise InputError(
                f"{first} has probabilities of {count} classes, and {name} has other classes: "
                "give maps of the same classes, with ids that count from 0"
            )
