"""TIFF, through tifffile, which gives every sample type as it is stored."""

from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.io.decoders.raster import Raster, pick_page, through_palette, upright

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY)
COLOUR_BANDS = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
PILLOW_MODES = {
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.YCBCR: "YCbCr",
}


def accepts(start: bytes) -> bool:
    return start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def decode(stream: BinaryIO, page: int | None, limits: Limits) -> Raster:
    file = TiffFile(stream, name="image.tif")  # left open: some tags load on first use
    has_one_header = (file.is_imagej or file.is_shaped) and file.series[0].is_truncated
    if has_one_header and not _is_cut_short(file, file.pages.first):
        raise InputError("a stack with one header for all its pages: export the page that you want")
    chosen, depth = _choose(file, page)
    planes, slices, height, width, samples = chosen.shaped
    limits.check_pixels(height, width, planes * slices * samples)
    limits.check_pixels(chosen.tilelength * chosen.tiledepth, chosen.tilewidth, samples)
    if chosen.photometric not in COLOUR_BANDS:
        raise InputError("a TIFF of raw sensor data or a rare colour model: export it as RGB")
    if _is_cut_short(file, chosen):
        raise EOFError("it points past its own end")

    stored = chosen.asarray(squeeze=False, maxworkers=1)[:, depth]
    values = np.moveaxis(stored, 0, 2).reshape(height, width, -1)
    return _raster(upright(values, chosen.tags.valueof("Orientation")), chosen)


def _choose(file: TiffFile, page: int | None) -> tuple[TiffPage, int]:
    """A page and a depth within it. Thumbnails, overviews and masks do not count as pages."""
    pages = [each.aspage() for each in file.pages]
    pages = [each for each in pages if not (each.is_reduced or each.is_mask)] or pages[:1]
    if len(pages) == 1:
        return pages[0], pick_page(page, pages[0].imagedepth)
    chosen = pages[pick_page(page, len(pages))]
    return chosen, pick_page(None, chosen.imagedepth)


def _is_cut_short(file: TiffFile, page: TiffPage) -> bool:
    """tifffile would fill in missing pixels, and take a stack without its end for one page."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    has_lost_pages = any(file.filehandle.read(file.tiff.offsetsize))
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    return has_lost_pages or end > file.filehandle.size


def _raster(values: NDArray[Any], page: TiffPage) -> Raster:
    extra_bands = values.shape[2] - COLOUR_BANDS[PHOTOMETRIC(page.photometric)]
    has_alpha = extra_bands == 1 and EXTRASAMPLE.UNSPECIFIED not in page.extrasamples
    is_picture = has_alpha or extra_bands == 0
    show = partial(_show, page) if is_picture else None
    if show and page.photometric == PHOTOMETRIC.SEPARATED:  # or its fourth band would be alpha
        values, show = show(values), None
    return Raster(
        values,
        is_picture=is_picture,
        show=show,
        no_data=_no_data(page, values.dtype),
        lossy_format="JPEG inside TIFF" if page.compression in JPEG else None,
    )


def _no_data(page: TiffPage, dtype: np.dtype[Any]) -> float | None:
    """From the tag's text: tifffile reads the extremes of a type, which GDAL likes, as 0."""
    text = page.tags.valueof("GDAL_NODATA")
    if not text:
        return None
    return float(dtype.type(text) if dtype.kind == "f" else text)


def _show(page: TiffPage, values: NDArray[Any]) -> NDArray[Any]:
    if page.photometric == PHOTOMETRIC.PALETTE:
        colours = np.asarray(page.colormap).T
        is_deep = colours.max() > 255  # as the standard says, though some writers use 8 bits
        return through_palette((colours >> (8 if is_deep else 0)).astype(np.uint8), values)

    colour, alpha = np.split(values, [COLOUR_BANDS[PHOTOMETRIC(page.photometric)]], axis=2)
    shown = _grey_or_rgb(colour, page)
    if page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        shown = _without_alpha_factor(shown, alpha)
    if shown is colour:
        return values
    return np.dstack([shown, alpha]) if alpha.size else shown


def _grey_or_rgb(colour: NDArray[Any], page: TiffPage) -> NDArray[Any]:
    if colour.dtype == np.uint8 and page.bitspersample in (2, 4):
        colour = colour * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return 1 - colour if colour.dtype.kind == "f" else ~colour

    mode = PILLOW_MODES.get(PHOTOMETRIC(page.photometric))
    if mode is None or (mode == "YCbCr" and page.compression in JPEG):  # that codec gives RGB
        return colour
    top_bytes = (colour >> 8 * (colour.itemsize - 1)).astype(np.uint8)
    image = Image.frombytes(mode, (colour.shape[1], colour.shape[0]), top_bytes.tobytes())
    return np.array(image.convert("RGB"))


def _without_alpha_factor(colour: NDArray[Any], alpha: NDArray[Any]) -> NDArray[Any]:
    """Undo premultiplication, which darkens partly transparent pixels."""
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "ui" else 1
    straight = colour * (opaque / np.where(alpha > 0, alpha, opaque).astype(np.float32))
    if colour.dtype.kind in "ui":
        straight = np.minimum(straight.round(), opaque)
    return np.asarray(straight, colour.dtype)
