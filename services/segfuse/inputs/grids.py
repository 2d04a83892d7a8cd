"""Bringing maps to one grid: the same pixels in the same order, or else an error."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.geometry import Geometry, check_size
from segfuse.core.label_map import LabelMap
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.inputs.sources import Content, Input


def on_one_grid(inputs: Iterable[Input]) -> Iterator[Input]:
    """The maps, turned to the axis order of the first that has a place in the world."""
    sized: Input | None = None
    placed: tuple[str, Geometry] | None = None
    for name, content in inputs:
        if isinstance(content, LabelMap | ValueMap) and content.geometry:
            placed = placed or (name, content.geometry)
            content = _turned(content, content.geometry, placed[1])
            assert content.geometry
            if not _is_on(content, content.geometry, placed[1]):
                raise InputError(
                    f"{placed[0]} has {placed[1]}, but {name} has {content.geometry}: "
                    "resample them to one grid"
                )
            placed = placed if placed[1].is_placed else (name, content.geometry)
        if shape := shape_of(content):
            sized = sized or Input(name, content)
            check_size(sized.name, shape_of(sized.content), name, shape)
        yield Input(name, content)


def shape_of(content: Content) -> tuple[int, ...]:
    """Of the grid. A stack without masks has none."""
    if isinstance(content, LabelMap | ValueMap):
        return content.shape
    return (content[0].height, content[0].width) if content else ()


def _is_on(content: LabelMap | ValueMap, own: Geometry, wanted: Geometry) -> bool:
    axes = len(content.shape)
    return len(own.spacing) == len(wanted.spacing) == axes and wanted.matches(own, content.shape)


def _turned(content: LabelMap | ValueMap, own: Geometry, wanted: Geometry) -> LabelMap | ValueMap:
    """The same voxels with their axes swapped and flipped, if that gives the wanted steps."""
    if not (own.is_placed and wanted.is_placed and own.affine.shape == wanted.affine.shape):
        return content
    steps = (np.linalg.pinv(own.affine[:-1, :-1]) @ wanted.affine[:-1, :-1]).round()
    order, axes = np.abs(steps).argmax(axis=0), np.arange(len(steps))
    if not np.array_equal(steps.T @ steps, np.eye(axes.size)) or (steps.diagonal() == 1).all():
        return content
    flipped = np.flatnonzero(steps[order, axes] < 0)
    change = np.eye(axes.size + 1)  # from the new indices to the old
    change[:-1, :-1] = steps
    change[order[flipped], -1] = np.take(content.shape, order[flipped]) - 1
    geometry = replace(own, affine=own.affine @ change)

    def turn(channels: NDArray[Any]) -> NDArray[Any]:
        return np.flip(channels.transpose(0, *(order + 1)), tuple(flipped + 1))

    if isinstance(content, ValueMap):
        return ValueMap.of(turn(content.decode()), geometry)
    pixels = np.ascontiguousarray(turn(content.decode(np.uint8, np.int16)[None])[0])
    return replace(content.with_labels(pixels), geometry=geometry, dtype=content.dtype)
