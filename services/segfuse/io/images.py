"""Reading an image as it looks."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from segfuse.core.arrays import Bools
from segfuse.core.geometry import Geometry
from segfuse.core.limits import DEFAULT_LIMITS, NO_LIMITS, Limits
from segfuse.core.options import document_options, listed, parse_options
from segfuse.errors import InputError
from segfuse.image.picture import Bands, Channels, Look, Picture, without_alpha
from segfuse.io.decoders import decode
from segfuse.io.decoders import tiff as tiff_decoder
from segfuse.io.decoders.raster import Raster
from segfuse.io.source import Source, is_source, opened
from segfuse.io.volumes import tiff

Index = Annotated[int, Field(ge=0)]
MOST_BANDS = 1024  # mixing takes their number squared


class ReadOptions(TypedDict, total=False):
    """What to take from a file that holds more than one picture."""

    page: Annotated[
        Index | None,
        Field(None),
        "Page or frame to read from a file that has several, counting from 0.",
    ]
    bands: Annotated[
        Sequence[int] | None,
        Field(None),
        listed(Annotated[tuple[Index, ...], Field(min_length=1, max_length=MOST_BANDS)] | None),
        "The bands to use, counting from 0 and separated by commas. One is grey, and three RGB.",
    ]


def read_image(
    source: Source,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[ReadOptions],
) -> NDArray[Any]:
    """Read a JPEG, PNG, TIFF, WebP, AVIF, HEIC, BMP, GIF or .npy image, upright.

    Parameters
    ----------
    source : path-like or bytes
        The file's path, or its content, which alone decides the format.
    name : str, optional
        What to call the file in messages; by default its path.
    limits : Limits, optional
        The largest file to read.
    **options
        Which part of the file to read, under Other Parameters.

    Returns
    -------
    (H, W), (H, W, 3) or (H, W, 4) ndarray
        Grey, RGB or RGBA. Deep, signed and float data keep their dtype and values. A raster
        of other bands comes as the 8-bit colours in which `segment` sees them all.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        If the file cannot be opened, is damaged or of another format, or leaves page or bands open.
    LimitError
        If its header says that it is past `limits`.

    Examples
    --------
    >>> import segfuse
    >>> segfuse.read_image("examples/coffee.jpg").shape
    (321, 481, 3)
    >>> segfuse.read_image("examples/coffee.jpg", bands=[0]).shape
    (321, 481)
    """
    checked = parse_options(ReadOptions, options)
    with opened(source, name, limits) as stream:
        raster = _decode(stream, limits, checked)
        values, masks, is_colour = _as_shown(raster, checked["bands"])
        if not is_colour:
            channels = channels_of(raster, checked["bands"])
            if (look := Look.of(channels)).mix:
                return look.picture(channels).pixels
    if masks:
        values = _with_alpha(values, np.logical_and.reduce(masks))
    if values.shape[2] == 2:
        values = values[..., [0, 0, 0, 1]]
    return np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values)


document_options(read_image, {"reading": ReadOptions})


def read_picture(
    source: Source,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[ReadOptions],
) -> Picture:
    """The picture of what `read_image` reads, with the file's name, its place and all its bands."""
    checked = parse_options(ReadOptions, options)
    with opened(source, name, limits) as stream:
        return replace(picture_in(stream, limits, checked), name=file_name(source, name))


def read_geometry(source: Source) -> Geometry | None:
    """Where a GeoTIFF lies. Only its header is read."""
    with opened(source, None, NO_LIMITS) as stream:
        is_tiff = tiff_decoder.accepts(stream.read(4))
        stream.seek(0)
        return tiff.georeference(tiff.opened(stream).pages.first) if is_tiff else None


def as_picture(
    image: NDArray[Any] | Source | Picture,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[ReadOptions],
) -> Picture:
    """Of a file or of an array."""
    if is_source(image):
        return read_picture(image, limits=limits, **options)
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"the option {given[0]} is for files: index the array instead")
    return image if isinstance(image, Picture) else Picture.measured(image)


def file_name(source: object, name: str | None) -> str:
    return name or (Path(source).name if isinstance(source, str | os.PathLike) else "")


def picture_in(stream: BinaryIO, limits: Limits, options: ReadOptions) -> Picture:
    raster = _decode(stream, limits, options)
    return replace(Picture.of(channels_of(raster, options["bands"])), geometry=raster.geometry)


def channels_of(raster: Raster, bands: Sequence[int] | None) -> Channels:
    values, masks, is_colour = _as_shown(raster, bands)
    if is_colour and values.shape[2] in (2, 4):
        values, masks = values[..., :-1], [*masks, values[..., -1] > 0]
    return Channels.masked(values, masks, _bands(raster), is_colour=is_colour)


def _decode(stream: BinaryIO, limits: Limits, options: ReadOptions) -> Raster:
    raster = decode(stream, options["page"], limits)
    if raster.may_be_pages and options["page"] == 0 and options["bands"]:
        stream.seek(0)  # the only plane was meant, and not the first of its channels
        return decode(stream, None, limits)
    return raster


def _as_shown(
    raster: Raster, bands: Sequence[int] | None
) -> tuple[NDArray[Any], list[Bools], bool]:
    """The values, where they are visible, and whether they are grey or RGB, perhaps with alpha."""
    values = raster.show(raster.values) if raster.show else raster.values
    count = values.shape[2]
    is_named = bands is not None or raster.is_picture or raster.rgb_bands is not None
    bands = _own_bands(raster, count) if bands is None else bands
    masks = [] if raster.mask is None else [raster.mask]
    if bands is not None:
        if max(bands) >= count:
            raise InputError(f"band {max(bands)}: the last band is {count - 1}, counting from 0")
        # Asked for by number, alpha is data: many a writer calls any fourth band so.
        if raster.alpha_band is not None and raster.alpha_band + count not in bands:
            masks.append(values[..., raster.alpha_band] > 0)
        if list(bands) != list(range(count)):
            values = values.take(bands, axis=2)
    if raster.no_data is not None:
        stored = without_alpha(raster.values) if raster.show else values
        masks.append(reduce(np.logical_or, np.moveaxis(stored != raster.no_data, 2, 0)))
    if values.dtype == bool:
        values = values * np.uint8(255)
    return values, masks, bands is None or len(bands) == 1 or (len(bands) == 3 and is_named)


def _own_bands(raster: Raster, count: int) -> Sequence[int] | None:
    """All but alpha, with red, green and blue first. None for a picture that is in order."""
    if raster.is_ambiguous:
        raise InputError(
            f"the file holds {count} planes, which may be bands or slices: pick bands of 0 to "
            f"{count - 1} with the option bands, or a slice of its first axis with the option page"
        )
    if raster.is_picture:
        return None if raster.rgb_bands == (0, 1, 2) else raster.rgb_bands
    if count > MOST_BANDS:
        raise InputError(
            f"the file holds {count:,} bands: pick at most {MOST_BANDS:,} with the option bands"
        )
    first = raster.rgb_bands or ()
    left_out = {*first, count + (raster.alpha_band or 0)}
    return [*first, *(band for band in range(count) if band not in left_out)]


def _bands(raster: Raster) -> Bands | None:
    """Every band as it is stored, unless the file is a photo. A picture's alpha is none."""
    values = raster.values
    if not raster.is_picture:
        return Bands(values, raster.no_data)
    if values.dtype in (np.uint8, bool) and not raster.is_measured:
        return None
    return Bands(without_alpha(values), raster.no_data)


def _with_alpha(values: NDArray[Any], visible: Bools) -> NDArray[Any]:
    if visible.all():
        return values
    if values.shape[2] in (2, 4):
        return np.dstack([values[..., :-1], values[..., -1] * visible])
    opaque = values.dtype.type(1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max)
    return np.dstack([values, visible * opaque])
