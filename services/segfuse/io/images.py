"""Reading an image as it looks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from segfuse.core.arrays import Bools
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, listed, parse_options
from segfuse.errors import InputError
from segfuse.image.picture import Bands, Picture, without_alpha
from segfuse.io.decoders import decode
from segfuse.io.decoders.raster import Raster
from segfuse.io.source import Source, opened

Index = Annotated[int, Field(ge=0)]


def _grey_or_rgb(bands: Sequence[int] | None) -> Sequence[int] | None:
    if bands is not None and len(bands) not in (1, 3):
        raise ValueError("give one band or three")
    return bands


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
        listed(tuple[Index, ...] | None),
        AfterValidator(_grey_or_rgb),
        "One band to read as grey, or three as RGB, counting from 0 and separated by commas.",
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
        Grey, RGB or RGBA. Deep, signed and float data keep their dtype and values.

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
    return _read(source, name, limits, options)[0]


document_options(read_image, {"reading": ReadOptions})


def read_picture(
    source: Source,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[ReadOptions],
) -> Picture:
    """The picture of what `read_image` reads. That of a raster has all the file's bands."""
    image, raster = _read(source, name, limits, options)
    return replace(Picture.of(image), bands=_bands(raster))


def _read(
    source: Source, name: str | None, limits: Limits, options: ReadOptions
) -> tuple[NDArray[Any], Raster]:
    checked = parse_options(ReadOptions, options)
    with opened(source, name, limits) as stream:
        raster = decode(stream, checked["page"], limits)
        if raster.may_be_pages and checked["page"] == 0 and checked["bands"]:
            stream.seek(0)  # the only plane was meant, and not the first of its channels
            raster = decode(stream, None, limits)
        return _as_shown(raster, checked["bands"]), raster


def _as_shown(raster: Raster, bands: Sequence[int] | None) -> NDArray[Any]:
    values = raster.show(raster.values) if raster.show else raster.values
    if bands is None and not (raster.is_picture and raster.rgb_bands == (0, 1, 2)):
        bands = raster.rgb_bands
    _check_bands(raster, values.shape[2], bands)
    masks = [] if raster.mask is None else [raster.mask]
    if bands is not None:
        # Asked for by number, alpha is data: many a writer calls any fourth band so.
        if raster.alpha_band is not None and raster.alpha_band + values.shape[2] not in bands:
            masks.append(values[..., raster.alpha_band] > 0)
        values = values[..., list(bands)]
    if raster.no_data is not None:
        stored = without_alpha(raster.values) if raster.show else values
        masks.append((stored != raster.no_data).any(axis=2))

    if values.dtype == bool:
        values = values * np.uint8(255)
    if masks:
        values = _with_alpha(values, np.logical_and.reduce(masks))
    if values.shape[2] == 2:
        values = values[..., [0, 0, 0, 1]]
    return np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values)


def _check_bands(raster: Raster, count: int, bands: Sequence[int] | None) -> None:
    if bands is not None and max(bands) >= count:
        raise InputError(f"band {max(bands)}: the last band is {count - 1}, counting from 0")
    if bands is None and not raster.is_picture:
        or_page = (
            ", or a slice of its first axis with the option page" if raster.may_be_pages else ""
        )
        raise InputError(
            f"the file holds {count} bands, which are not just grey or RGB: pick one or three "
            f"of 0 to {count - 1} with the option bands{or_page}"
        )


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
