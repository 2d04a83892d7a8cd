"""Telling pictures of shades, such as probabilities or a mask with soft edges, from ids."""

from collections.abc import Sequence

import numpy as np

from segfuse.core.arrays import Bools
from segfuse.core.label_map import Kind, LabelMap
from segfuse.core.probabilities import as_probabilities
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.inputs.sources import Input
from segfuse.io.colours import has_colour_ids

MANY = 16  # levels, for shades that never reach white


def with_shades(inputs: Sequence[Input], kind: Kind | None) -> list[Input]:
    """The inputs, with probabilities in place of the pictures of shades."""
    soft = [name for name, content in inputs if isinstance(content, ValueMap)]
    if soft and kind in ("instances", "regions"):
        raise InputError(f"{soft[0]} holds probabilities, which are not {kind}")
    if kind not in (None, "probabilities"):
        return list(inputs)
    maps = {n: content for n, (_, content) in enumerate(inputs) if isinstance(content, LabelMap)}
    shaded = {n for n, each in maps.items() if _has_shades(each)}
    if kind and not soft:
        shaded = set(maps)
    elif soft or shaded:
        # A model that is sure of the object, or that there is none, has few shades.
        shaded |= {n for n, m in maps.items() if m.ids[-1] == 255 or _may_have_shades(m)}
    for n, each in maps.items():
        if shaded and not soft and n not in shaded and each.foreground.size > 1:
            raise InputError(
                f"{inputs[min(shaded)].name} looks like probabilities, and {inputs[n].name} like "
                "ids: give kind='probabilities', or the kind of the ids"
            )
    return [
        Input(each.name, _shades_of(maps[n], each.name)) if n in shaded else each
        for n, each in enumerate(inputs)
    ]


def is_shaded(label_map: LabelMap) -> bool:
    """The same question for one map alone, which may be so small that its slopes are steps.

    Shades then are many, reach past the middle grey, and seldom repeat from a pixel to the next.
    """
    ids, run_counts = label_map.ids[1:], np.bincount(label_map.runs.labels)[1:]
    if ids.size < 4 or ids[0] < 0 or ids[-2] < 128 or _has_palette(label_map):
        return False
    is_speckled = np.median(label_map.areas[1:] / run_counts) < 1.5 and ids[-1] <= 65535
    return bool(is_speckled) or _has_shades(label_map)


def _has_shades(label_map: LabelMap) -> bool:
    """Whether the values between the extremes lie in thin bands, and in the order of their size."""
    runs, ids = label_map.runs, label_map.ids[1:]
    if not _may_have_shades(label_map) or (ids.size <= MANY and ids[-1] < 255):
        return False
    steps = np.diff(runs.labels)
    on_slope = (np.sign(steps[1:]) == np.sign(steps[:-1]))[_is_between(label_map)[1:-1]]
    # Of random ids, a third lie between their neighbours, and steps are larger than their spread.
    return bool(on_slope.mean() > 0.5 or np.abs(steps).mean() < 0.5 * runs.labels.std())


def _may_have_shades(label_map: LabelMap) -> bool:
    runs, ids = label_map.runs, label_map.ids[1:]
    if ids.size < 4 or ids[0] < 0 or runs.labels.size < 4 * ids.size:
        return False
    is_thin = np.mean(runs.lengths[_is_between(label_map)] <= 2) > 1 / 3
    is_grey = ids[-1] <= 255 and not _has_palette(label_map)
    return bool(is_thin and (is_grey or has_colour_ids(label_map)))


def _has_palette(label_map: LabelMap) -> bool:
    return any(info.colour != (id_,) * 3 for id_, info in label_map.table.items())


def _is_between(label_map: LabelMap) -> Bools:
    """For each run, whether its id is neither the least nor the greatest."""
    return (label_map.runs.labels > 1) & (label_map.runs.labels < label_map.ids.size - 1)


def _shades_of(label_map: LabelMap, name: str) -> ValueMap:
    """The probabilities that the shades of one colour stand for."""
    levels = label_map.ids.astype(np.float32)
    if levels.max() > 255 and has_colour_ids(label_map):
        colours = (label_map.ids[:, None] >> [0, 8, 16]) & 255
        full = colours[colours.sum(axis=1).argmax()]
        levels = colours.max(axis=1) / np.float32(full.max())
        if np.abs(colours - levels[:, None] * full).max() > 2:
            raise InputError(
                f"{name}: its colours blend where they meet: export it without anti-aliasing, "
                "or give kind to take every colour for an id"
            )
    elif levels[1:].max() > 1:
        levels /= 255 if levels[1:].max() <= 255 else 65535
    levels[0] = np.nan  # void
    return as_probabilities(
        label_map.runs.expand(levels[label_map.runs.labels]), label_map.geometry
    )
