"""What the volume formats have in common: a header, and then the voxels in reading order."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import gzip_ng  # on label volumes, many times as fast as gzip

from segfuse.core.geometry import Geometry
from segfuse.core.label_map import SegmentInfo
from segfuse.core.strips import strips
from segfuse.errors import InputError

LEAST_VOXELS = 1 << 20  # in a strip, so that threads that read at once seldom wait for Python


@dataclass(frozen=True, eq=False)
class Volume:
    """An array of two to four axes that is read or written a few rows at a time."""

    shape: tuple[int, ...]
    """With the axis that changes fastest last: (z, y, x)."""

    strips: Iterable[NDArray[Any]]
    """Nothing is decoded until these are asked for, so the shape can be checked first."""

    geometry: Geometry | None = None
    table: Mapping[int, SegmentInfo] = field(default_factory=dict)
    no_data: int | None = None


def stored_strips(
    stream: IO[bytes], shape: Sequence[int], dtype: np.dtype[Any]
) -> Iterator[NDArray[Any]]:
    """The rows of an array that lies in a stream as it would in memory."""
    if dtype.kind not in "buif":
        raise InputError(f"it holds values of type {dtype}: save integers or floats")
    *others, width = shape
    for rows in strips(math.prod(others), width, max(LEAST_VOXELS // width, 1)):
        count = (rows.stop - rows.start) * width
        values = np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)
        yield values.astype(dtype.newbyteorder("="), copy=False).reshape(-1, width)
    stream.read(1)  # a decompressor compares its checksum only at the end


def gzipped(parts: Iterable[Any]) -> bytes:
    """Of bytes or arrays. The same bytes for the same parts: it has no time stamp."""
    file = io.BytesIO()
    with gzip_ng.GzipFile(fileobj=file, mode="wb", compresslevel=2, mtime=0) as stream:
        for part in parts:
            stream.write(part)
    return file.getvalue()


def spatial_affine(geometry: Geometry | None) -> NDArray[np.float64]:
    """The 4 x 4 matrix from (x, y, z) indices to the world. A 2-D grid gets a third axis."""
    affine = np.eye(4)
    if geometry:
        *axes, origin = geometry.affine[:-1].T
        affine[: origin.size, : len(axes)] = np.transpose(axes[::-1])
        affine[: origin.size, 3] = origin
        if len(axes) == 2:
            normal = np.cross(*affine[:3, :2].T)
            affine[:3, 2] = normal / np.linalg.norm(normal)
    return affine


def array_affine(spatial: NDArray[Any], axes: int) -> NDArray[np.float64]:
    """The other way, for the `Geometry` of an array of two or three axes."""
    return np.asarray(spatial, np.float64)[:, [*reversed(range(axes)), 3]]
