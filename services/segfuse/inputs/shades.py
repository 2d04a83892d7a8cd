"""Telling pictures of shades, such as probabilities or a mask with soft edges, from ids."""

from collections.abc import Sequence

import numpy as np

from segfuse.core.arrays import Bools, Ints
from segfuse.core.label_map import Kind, LabelMap
from segfuse.core.probabilities import as_probabilities, is_one_hot
from segfuse.core.properties import bounding_boxes
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.inputs.sources import Input
from segfuse.io.colours import has_colour_ids

FEW_LEVELS = 16  # no more are shades only as the soft edge of a white mask
THIN = 2  # pixels along a row
HOLLOW = 0.25  # the share of its box that a band along a contour fills, at most


def with_shades(inputs: Sequence[Input], kind: Kind | None, expects_ids: bool) -> list[Input]:
    """The inputs, with probabilities in place of the pictures of shades and the one-hot arrays."""
    soft = [name for name, content in inputs if isinstance(content, ValueMap)]
    if soft and kind in ("instances", "regions"):
        raise InputError(f"{soft[0]} holds probabilities, which are not {kind}")
    if kind not in (None, "probabilities"):
        return list(inputs)
    maps = {n: content for n, (_, content) in enumerate(inputs) if isinstance(content, LabelMap)}
    shaded = {n for n, each in maps.items() if _has_shades(each)}
    if kind and not soft:
        shaded = set(maps)
    elif soft or any(_reaches_middle(maps[n]) for n in shaded):
        # A model that is sure of the object, or that there is none, has few shades.
        shaded |= {n for n, each in maps.items() if _is_banded(each) or _is_white(each)}
        others = [n for n, each in maps.items() if n not in shaded and each.foreground.size > 1]
        if others and not soft:
            raise _doubt(inputs[min(shaded)].name, f"{inputs[others[0]].name} like ids")
    elif shaded and not expects_ids:
        raise _doubt(inputs[min(shaded)].name, "is so faint that it may hold ordered classes")
    else:
        shaded = set()

    greatest = max((int(maps[n].ids[-1]) for n in shaded), default=0)
    white = 100 if greatest == 100 else 255 if greatest <= 255 else 65535
    found = list(inputs)
    for n, each in maps.items():
        if is_one_hot(each):
            found[n] = Input(inputs[n].name, as_probabilities(each.decode(), each.geometry))
        elif n in shaded:
            found[n] = Input(inputs[n].name, _shades_of(each, white, inputs[n].name))
    return found


def is_shaded(label_map: LabelMap) -> bool:
    """The same question for one map alone."""
    return _has_shades(label_map) and _reaches_middle(label_map)


def _doubt(name: str, but: str) -> InputError:
    return InputError(
        f"{name} looks like probabilities, but {but}: "
        "give kind='probabilities', or the kind of the ids"
    )


def _has_shades(label_map: LabelMap) -> bool:
    """Whether the values between the extremes lie in bands, and in the order of their size."""
    runs, ids = label_map.runs, label_map.ids[1:]
    if not _is_banded(label_map):
        return False
    is_between = _is_between(label_map)
    if ids.size <= FEW_LEVELS and not (ids[-1] >= 255 and _is_thin(label_map) and ids[-2] > 127):
        return False
    is_compact = np.median(_sides(label_map).max(axis=1)) <= 2 * THIN
    if is_compact and (np.median(label_map.areas[2:-1]) >= 2 * THIN or ids[-1] <= ids.size):
        return False  # tiny superpixels, counted in order
    if 127 < ids[-2] < 255 and np.median(runs.lengths[is_between]) == 1:
        return True  # in a tiny map, slopes are steps
    steps = np.diff(runs.labels)
    on_slope = (np.sign(steps[1:]) == np.sign(steps[:-1]))[is_between[1:-1]]
    # Of random ids, a third lie between their neighbours, and steps are larger than their spread.
    return bool(2 * on_slope.sum() > on_slope.size or np.abs(steps).mean() < runs.labels.std() / 2)


def _is_banded(label_map: LabelMap) -> bool:
    ids = label_map.ids[1:]
    if ids.size < 4 or ids[0] < 0 or not _is_between(label_map).any():
        return False
    is_grey = all(info.colour == (id_,) * 3 for id_, info in label_map.table.items())
    if not ((is_grey and ids[-1] <= 65535) or has_colour_ids(label_map)):
        return False
    if _is_thin(label_map):
        return True
    boxes = _sides(label_map).prod(axis=1, dtype=float)
    return ids.size > FEW_LEVELS and bool(np.median(label_map.areas[2:-1] / boxes) < HOLLOW)


def _sides(label_map: LabelMap) -> Ints:
    """Of the box of each id but the least and the greatest."""
    return bounding_boxes(label_map)[2:-1, len(label_map.shape) :]


def _is_thin(label_map: LabelMap) -> bool:
    return bool(np.mean(label_map.runs.lengths[_is_between(label_map)] <= THIN) > 1 / 3)


def _is_between(label_map: LabelMap) -> Bools:
    """For each run, whether its id is neither the least nor the greatest."""
    return (label_map.runs.labels > 1) & (label_map.runs.labels < label_map.ids.size - 1)


def _reaches_middle(label_map: LabelMap) -> bool:
    greatest = label_map.ids[-1]
    return bool(127 < greatest <= 255 or greatest > 32767 or has_colour_ids(label_map))


def _is_white(label_map: LabelMap) -> bool:
    """A mask, with no class beside a 255 that may mean "ignore"."""
    ids = label_map.ids[label_map.foreground]
    return bool(ids.size and ids[-1] in (255, 65535) and ids[0] > 31)


def _shades_of(label_map: LabelMap, white: int, name: str) -> ValueMap:
    """The probabilities that the shades of one colour stand for."""
    levels = label_map.ids.astype(np.float32)
    if label_map.ids[-1] > 255 and has_colour_ids(label_map):
        colours = (label_map.ids[:, None] >> [0, 8, 16]) & 255
        full = colours[colours.sum(axis=1).argmax()]
        levels = colours.max(axis=1) / np.float32(full.max())
        if np.abs(colours - levels[:, None] * full).max() > 2:
            raise InputError(
                f"{name}: its colours blend where they meet: export it without anti-aliasing, "
                "or give kind to take every colour for an id"
            )
    elif (greatest := levels[1:].max(initial=0)) > 1:
        levels /= min(white, 255) if greatest <= 255 and label_map.dtype.itemsize != 2 else white
    levels[0] = np.nan  # void
    pixels = label_map.runs.expand(levels[label_map.runs.labels])
    return as_probabilities(pixels, label_map.geometry)
