"""NIfTI-1 and NIfTI-2. nibabel reads and writes the header."""

import io
from itertools import chain
from typing import IO, Any

import numpy as np

from segfuse.core.geometry import RAS, Geometry
from segfuse.errors import InputError
from segfuse.io.volumes.volume import Volume, array_affine, gzipped, spatial_affine, stored_strips

HEADER_BYTES = 348, 540  # of the two versions; each header starts with its own size
MILLIMETRES = {"meter": 1000, "micron": 0.001}
MOST_EXTENSION_BYTES = 1 << 26
LONGEST_SIDE = 2**15 - 1  # of NIfTI-1


def accepts(start: bytes) -> bool:
    return _version(start) is not None


def read(stream: IO[bytes]) -> Volume:
    start = stream.read(4)
    version = _version(start) or 0
    header = _header_type(version)(start + stream.read(HEADER_BYTES[version] - 4))
    offset = header.get_data_offset()
    if b"+" not in header["magic"].item() or not 0 < offset <= MOST_EXTENSION_BYTES:
        raise InputError("a NIfTI header without its voxels: save both as one .nii or .nii.gz")
    stream.seek(offset)

    sides = header.get_data_shape()
    shape = (*sides[:3], *(side for side in sides[3:] if side > 1))[::-1]
    slope, intercept = header.get_slope_inter()
    values = stored_strips(stream, shape, header.get_data_dtype())
    if (slope or 1, intercept or 0) != (1, 0):
        values = (_scaled(strip, slope, intercept) for strip in values)
    return Volume(shape, values, _geometry(header, min(len(shape), 3)))


def encode(volume: Volume, dtype: np.dtype[Any], *, compressed: bool) -> bytes:
    """A fourth axis, the array's first, becomes NIfTI's fourth."""
    header = _header_type(max(volume.shape) > LONGEST_SIDE)()
    header.set_data_shape(volume.shape[::-1])
    header.set_data_dtype(dtype)
    geometry, affine = volume.geometry, spatial_affine(volume.geometry)
    code = geometry.header.get("space code", 1) if geometry and geometry.is_placed else 0
    header.set_qform(affine, code)
    header.set_sform(affine, code)
    header.set_xyzt_units("mm" if geometry and geometry.crs == RAS else None)
    head = io.BytesIO()
    header.write_to(head)
    parts: Any = chain([head.getvalue()], volume.strips)
    return gzipped(parts) if compressed else b"".join(parts)


def _version(start: bytes) -> int | None:
    """Counting from 0."""
    sizes = int.from_bytes(start[:4], "little"), int.from_bytes(start[:4], "big")
    return next((HEADER_BYTES.index(size) for size in sizes if size in HEADER_BYTES), None)


def _header_type(version: int) -> Any:
    import nibabel  # slow to import, and only volumes need it

    return (nibabel.Nifti1Header, nibabel.Nifti2Header)[version]


def _scaled(stored: Any, slope: float, intercept: float) -> Any:
    """nibabel saves float ids in an integer file by scaling, which leaves them a little off."""
    values = stored * slope + intercept
    whole = values.round()
    return np.where(abs(values - whole) <= min(abs(slope) * 0.51, 0.02), whole, values)


def _geometry(header: Any, axes: int) -> Geometry | None:
    scale = MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    if not (code := int(header["sform_code"] or header["qform_code"])):
        spacing = [scale * float(zoom) for zoom in reversed(header.get_zooms()[:axes])]
        return None if set(spacing) == {1} else Geometry.spaced(spacing)
    affine = np.diag([scale, scale, scale, 1]) @ header.get_best_affine()
    return Geometry(array_affine(affine, axes), RAS, header={"space code": code})
