"""Reading any file of labels into the label model."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any, BinaryIO

import numpy as np
from zlib_ng import gzip_ng

from segfuse.core.label_map import Kind, LabelMap
from segfuse.core.limits import NO_LIMITS, Limits
from segfuse.core.probabilities import as_probabilities, has_fractions
from segfuse.core.runs import runs_in_strips
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.io.decoders import SUFFIXES, decode, mat, npy
from segfuse.io.decoders import tiff as tiff_decoder
from segfuse.io.decoders.raster import pick_page
from segfuse.io.raster_ids import coverage, raster_map
from segfuse.io.source import Source, opened
from segfuse.io.volumes import nifti, nrrd, tiff
from segfuse.io.volumes.volume import Volume, stored_strips

LABEL_SUFFIXES = frozenset({*SUFFIXES, ".mat", ".nii", ".nii.gz", ".nrrd"})
PNG, GZIP = b"\x89PNG", b"\x1f\x8b"


@contextmanager
def opened_maps(source: Source, name: str | None, limits: Limits) -> Iterator[BinaryIO]:
    """As `opened`, but the size is left to `maps_in`: a volume is judged by its voxels."""
    with opened(source, name, replace(limits, max_bytes=NO_LIMITS.max_bytes)) as stream:
        yield stream


def maps_in(
    stream: BinaryIO, limits: Limits, page: int | None = None, *, may_be_slices: bool = False
) -> list[LabelMap | ValueMap]:
    """One map or volume, of ids or of probabilities; or each annotator's map in a .mat file.

    With `may_be_slices`, what could be a picture's colours or a volume's slices is a volume.
    """
    size = stream.seek(0, io.SEEK_END)
    start = _start(stream)
    if page is not None and (start.startswith(GZIP) or nifti.accepts(start) or nrrd.accepts(start)):
        raise InputError("a NIfTI or NRRD file is read whole: leave out the option page")
    volume = None if page is not None else _volume(stream, may_be_slices)
    if volume is None or len(volume.shape) == 2:
        limits.check_bytes(size)
    if volume:
        limits.check_shape(volume.shape)
        return [_volume_map(volume)]

    stream.seek(0)
    if not mat.accepts(start):
        return [_picture_map(stream, start, page, limits)]
    arrays, are_annotators = mat.read_maps(stream, limits)
    if page is not None:
        arrays = [arrays[pick_page(page, len(arrays), "label maps")]]
    kind: Kind | None = "regions" if are_annotators else None
    return [
        as_probabilities(each) if has_fractions(each) else replace(LabelMap.of(each), kind=kind)
        for each in arrays
    ]


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(32)
    stream.seek(0)
    return start


def _volume(stream: Any, may_be_slices: bool) -> Volume | None:
    """None for a picture."""
    if is_gzipped := _start(stream).startswith(GZIP):
        stream = gzip_ng.open(stream)
    start = _start(stream)
    for module in (nifti, nrrd):
        if module.accepts(start):
            volume: Volume = module.read(stream)
            return volume
    if npy.accepts(start):
        return _array(
            stream, may_be_colours=not (is_gzipped or may_be_slices), is_gzipped=is_gzipped
        )
    if is_gzipped:
        raise InputError("a gzip file that holds neither NIfTI, NRRD nor .npy: unpack it first")
    if not tiff_decoder.accepts(start):
        return None
    file = tiff.opened(stream)
    tiff.check_exact(file)
    if tiff.may_be_colours(file) and not may_be_slices and file.series[0].dtype.kind != "f":
        raise InputError(
            f"its {file.series[0].shape[0]} planes may be colours, or slices that were saved as "
            "such: give kind to fuse or score a volume, or read one plane with the option page"
        )
    return tiff.read_stack(file)


def _array(stream: BinaryIO, may_be_colours: bool, is_gzipped: bool) -> Volume | None:
    shape, is_fortran, dtype = npy.header(stream)
    has_channels = len(shape) == 3 and shape[2] <= npy.MOST_CHANNELS and dtype.kind != "b"
    is_plane = len(shape) == 2 or shape[2:] == (1,) or (has_channels and dtype.kind == "f")
    if (is_plane and not is_gzipped) or (has_channels and may_be_colours):
        return None
    if not is_fortran:
        return Volume(shape, stored_strips(stream, shape, dtype))
    stream.seek(0)
    return Volume(shape, (np.load(each) for each in [stream]))


def _volume_map(volume: Volume) -> LabelMap | ValueMap:
    if not 2 <= len(volume.shape) <= 4 or not math.prod(volume.shape):
        raise InputError(f"it has shape {volume.shape}: save one map or one volume")
    if len(volume.shape) == 4:
        values = np.concat([strip.ravel() for strip in volume.strips])
        return as_probabilities(values.reshape(volume.shape), volume.geometry)
    bounds, values = runs_in_strips(volume.strips)
    if has_fractions(values):
        dense = np.repeat(values, np.diff(bounds)).reshape(volume.shape)
        return as_probabilities(dense, volume.geometry)
    label_map = LabelMap.of_runs(volume.shape, bounds, values, volume.no_data)
    # Booleans stay known as such: three axes of them may be a stack of masks.
    dtype = values.dtype if values.dtype == bool else label_map.dtype
    return replace(label_map, geometry=volume.geometry, table=volume.table, dtype=dtype)


def _picture_map(
    stream: BinaryIO, start: bytes, page: int | None, limits: Limits
) -> LabelMap | ValueMap:
    raster = decode(stream, page, limits)
    geometry = raster.geometry
    if tiff_decoder.accepts(start):
        stream.seek(0)
        file = tiff.opened(stream)
        tiff.check_exact(file)
        geometry = geometry or tiff.georeference(file.pages.first)
    if raster.lossy_format:
        raise InputError(
            f"{raster.lossy_format} is a lossy format, which blurs a mask's ids: export it as PNG"
        )
    values = raster.values
    if values.dtype.kind == "f" and raster.no_data is not None:
        values = np.where(values == raster.no_data, np.nan, values)
    if has_fractions(values):
        return as_probabilities(values, geometry)
    if start.startswith(PNG) and start[24:26] in (b"\2\0", b"\4\0"):  # grey, in 2 or 4 bits
        raster = replace(raster, values=values // (255 // (2 ** start[24] - 1)))  # as stored
    alpha = coverage(raster)
    label_map = raster_map(raster) if alpha is None else LabelMap.of(alpha)
    is_bilevel = values.dtype == bool and values.shape[2] == 1 and not label_map.table
    dtype = values.dtype if is_bilevel else label_map.dtype
    return replace(label_map, geometry=geometry, dtype=dtype)
