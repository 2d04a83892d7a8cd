"""Reading an image as it looks."""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from segfuse.core.arrays import Bools
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, listed, parse_options
from segfuse.errors import InputError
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
    checked = parse_options(ReadOptions, options)
    with opened(source, name, limits) as stream:
        return _as_shown(decode(stream, checked["page"], limits), checked["bands"])


document_options(read_image, {"reading": ReadOptions})


def _as_shown(raster: Raster, bands: Sequence[int] | None) -> NDArray[Any]:
    values = raster.show(raster.values) if raster.show else raster.values
    count = values.shape[2]
    if bands is not None:
        if max(bands) >= count:
            raise InputError(f"band {max(bands)}: the last band is {count - 1}, counting from 0")
        values = values[..., list(bands)]
    elif not raster.is_picture:
        or_page = (
            ", or a slice of its first axis with the option page" if raster.may_be_pages else ""
        )
        raise InputError(
            f"the file holds {count} bands, which are not just grey or RGB: pick one or three "
            f"of 0 to {count - 1} with the option bands{or_page}"
        )

    if values.dtype == bool:
        values = values * np.uint8(255)
    if raster.no_data is not None and values.shape[2] in (1, 3):
        stored = raster.values if raster.show else values
        values = _with_alpha(values, (stored != raster.no_data).any(axis=2))
    if values.shape[2] == 2:
        values = values[..., [0, 0, 0, 1]]
    return np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values)


def _with_alpha(values: NDArray[Any], visible: Bools) -> NDArray[Any]:
    if visible.all():
        return values
    opaque = values.dtype.type(1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max)
    return np.dstack([values, visible * opaque])
