"""Arrays, files and masks, each read into the label model. The service runs this too."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, GetPydanticSchema

from segfuse._runtime.threads import Threads
from segfuse.core.label_map import Kind, LabelMap, free_id
from segfuse.core.limits import Limits
from segfuse.core.masks import Mask, Masks, check_masks
from segfuse.core.probabilities import as_probabilities, has_fractions
from segfuse.core.runs import MOST_PIXELS, runs_in_array
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.io.annotations.readers import looks_annotated
from segfuse.io.maps import LABEL_SUFFIXES, maps_in, opened_maps
from segfuse.io.masks import masks_in
from segfuse.io.source import Source, is_source

MAP_SUFFIXES = LABEL_SUFFIXES | {".json"}
READERS = 4  # files that are read at once, each of which may be in memory as pixels

Map = NDArray[Any] | Source | Sequence[Mask] | LabelMap
"""Ids, probabilities or a stack of masks: as an array, a file, or what `read_masks` gives."""

Content = LabelMap | ValueMap | Masks


class Input(NamedTuple):
    name: str
    content: Content


class MapReadOptions(TypedDict, total=False):
    """What to read from a file of masks."""

    image_id: Annotated[
        int | str | None,
        Field(None),
        GetPydanticSchema(lambda _, handler: handler(str | None)),  # it arrives as text
        "The id or name of the image to read, from an annotation file that covers several.",
    ]


def each_input(
    maps: Iterable[Map],
    names: Sequence[str] | None,
    limits: Limits,
    *,
    kind: Kind | None = None,
    image_id: int | str | None = None,
    threads: int = 1,
) -> Iterator[Input]:
    """The maps one at a time, so that only one need be in memory as pixels; or a few files."""

    def inputs(numbered: tuple[int, Map]) -> list[Input]:
        index, each = numbered
        name = name_of(index, names, each)
        if is_source(each):
            found = _read(each, name, limits, kind, image_id)
            numbered_names = (f"{name}[{number}]" for number in range(len(found)))
            return list(map(Input, [name] if len(found) == 1 else numbered_names, found))
        try:
            return [Input(name, _taken(each, limits, kind))]
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None

    is_listed = isinstance(maps, list | tuple)  # a generator must not be run ahead
    are_paths = is_listed and all(isinstance(each, str | os.PathLike) for each in maps)
    count = 0
    with Threads(min(threads, READERS) if are_paths else 1) as pool:
        for found in pool.map(inputs, enumerate(maps)):
            count += 1
            yield from found
    if names is not None and len(names) != count:
        raise InputError(f"there are {len(names)} names for {count} maps: give one for each")


def name_of(index: int, names: Sequence[str] | None, given: object = None) -> str:
    if names is not None and index < len(names):
        return names[index]
    return os.fspath(given) if isinstance(given, str | os.PathLike) else f"map {index}"


def _read(
    source: Source, name: str, limits: Limits, kind: Kind | None, image_id: int | str | None
) -> Sequence[Content]:
    with opened_maps(source, name, limits) as stream:
        if not looks_annotated(stream.read(4096)):
            return maps_in(stream, limits, may_be_slices=kind is not None)
        limits.check_bytes(stream.seek(0, os.SEEK_END))
        stream.seek(0)
        return list(masks_in(stream, source, limits, image_id, may_lack_image=True).values())


def _taken(given: Any, limits: Limits, kind: Kind | None) -> Content:
    if isinstance(given, LabelMap | ValueMap):
        return given
    if isinstance(given, np.ndarray) and given.ndim == 3 and not len(given):
        return []  # a model that found nothing
    if isinstance(given, np.ndarray) and given.dtype == bool and given.size > MOST_PIXELS:
        given = list(map(Mask.of, given)) if given.ndim == 3 else given
    if are_masks(given):
        check_masks(given, limits)
        return list(given)
    if not isinstance(given, np.ndarray):
        raise InputError(
            f"it is of type {type(given).__name__}: pass a path, or numpy.asarray(labels)"
        )
    return _of_array(given, kind)


def _of_array(array: NDArray[Any], kind: Kind | None) -> LabelMap | ValueMap:
    data, hidden = np.ma.getdata(array), np.ma.getmask(array)
    if data.dtype.kind == "f" and hidden.any():
        data = np.where(hidden, np.nan, data)
    if data.size and 2 <= data.ndim <= 4 and (has_fractions(data) or data.ndim == 4):
        return as_probabilities(data)
    if (
        data.ndim == 3
        and data.shape[2] <= 4 < min(data.shape[:2])
        and data.dtype != bool
        and not kind
    ):
        raise InputError(
            f"it has shape {data.shape}, so it may be colours or a thin volume: pass one channel "
            "of ids or the picture's path, or give kind for a volume"
        )
    if not hidden.any():
        label_map = LabelMap.of(data)
        return replace(label_map, dtype=data.dtype) if data.dtype == bool else label_map
    shown = LabelMap.of(np.where(hidden, np.zeros((), data.dtype), data))
    void = free_id(shown.ids[1:], shown.dtype)
    bounds, ids = runs_in_array(np.where(hidden, np.int64(void), shown.decode()))
    return replace(LabelMap.of_runs(data.shape, bounds, ids, void), dtype=shown.dtype)


def are_masks(given: object) -> bool:
    return isinstance(given, list | tuple) and all(type(each) is Mask for each in given)
