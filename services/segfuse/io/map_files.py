"""Reading files of every kind that can be fused."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, GetPydanticSchema

from segfuse.core.limits import Limits
from segfuse.core.masks import Masks
from segfuse.errors import InputError
from segfuse.io.decoders import npy
from segfuse.io.label_readers import LABEL_SUFFIXES, read_truths
from segfuse.io.masks import read_masks
from segfuse.io.source import Source, opened

MAP_SUFFIXES = LABEL_SUFFIXES | {".json"}
JSON_LEAD = b"\xef\xbb\xbf \t\r\n"  # a BOM, and white space


class MapReadOptions(TypedDict, total=False):
    """What to read from a file of masks."""

    image_id: Annotated[
        int | str | None,
        Field(None),
        GetPydanticSchema(lambda _, handler: handler(str | None)),  # it arrives as text
        "The image whose masks to read, from COCO JSON that covers several.",
    ]


class MapFiles:
    """The maps in some named files, read one file at a time.

    A file is a label map, a .mat file of several, or a stack of masks as JSON or a boolean .npy.
    """

    def __init__(
        self, files: Iterable[tuple[str, Source]], limits: Limits, image_id: str | None = None
    ) -> None:
        self._files, self._limits, self._image_id = files, limits, image_id
        self.names: list[str] = []
        """Of the maps that have been read so far."""

    def __iter__(self) -> Iterator[NDArray[Any] | Masks]:
        for name, source in self._files:
            maps = self._read(name, source)
            self.names += [name] if len(maps) == 1 else [f"{name}[{n}]" for n in range(len(maps))]
            yield from maps

    def _read(self, name: str, source: Source) -> list[NDArray[Any] | Masks]:
        with opened(source, name, self._limits) as stream:
            start = stream.read(4096)
            stream.seek(0)
            if npy.accepts(start):
                shape, _, dtype = npy.header(stream)
                if len(shape) == 3 and dtype.kind == "b" and shape[2] > 1:
                    self._limits.check_pixels(*shape[1:])
                    self._limits.check_bytes(shape[0] * shape[1] * shape[2])
                    stream.seek(0)
                    return [np.load(stream)]
                if len(shape) == 3 and shape[2] > npy.MOST_CHANNELS:
                    raise InputError("three axes: save masks as booleans, or each map in a file")
        if start.lstrip(JSON_LEAD).startswith((b"[", b"{")):
            return [read_masks(source, name=name, limits=self._limits, image_id=self._image_id)]
        return list(read_truths(source, name=name, limits=self._limits))
