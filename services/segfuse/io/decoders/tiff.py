"""TIFF, through tifffile, which gives every sample type as it is stored."""

import logging
import re
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from segfuse.core.geometry import Geometry
from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.io.decoders.blocks import SharedStream, Window, of_blocks, of_plain_rows
from segfuse.io.decoders.channels import is_composite, pages_by_plane
from segfuse.io.decoders.raster import Raster, Windows, pick_page, through_palette, upright
from segfuse.io.volumes.tiff import georeference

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
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
MAP_TAGS = ("GeoKeyDirectoryTag", "ModelTiepointTag", "ModelTransformationTag", "GDAL_NODATA")
GDAL_COLOUR = re.compile(r'sample="(\d{1,5})" role="colorinterp">(\w+)<')

# It complains of values that GDAL likes, and `_no_data` reads the tag itself.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


class Plane(NamedTuple):
    """The pages that make one picture."""

    channels: list[TiffPage]
    depth: int
    mask: TiffPage | None
    may_be_pages: bool
    is_composite: bool
    geometry: Geometry | None

    @property
    def orientation(self) -> object:
        """GDAL ignores it, and a GeoTIFF's coordinates are those of the pixels as stored."""
        return None if self.geometry else self.channels[0].tags.valueof("Orientation")

    def raster(self, values: NDArray[Any], mask: NDArray[Any] | None) -> Raster:
        """Of the whole, or of a window."""
        raster = _raster(values, self.channels[0])
        if len(self.channels) > 1:
            raster = Raster(
                raster.values,
                is_picture=False,
                is_ambiguous=self.may_be_pages and not self.is_composite,
                rgb_bands=(0, 1, 2) if values.shape[2] == 3 and self.is_composite else None,
                is_measured=True,
                lossy_format=raster.lossy_format,
            )
        visible = None if mask is None else mask[..., 0] > 0
        return replace(raster, may_be_pages=self.may_be_pages, mask=visible, geometry=self.geometry)


def accepts(start: bytes) -> bool:
    return start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def decode(stream: BinaryIO, page: int | None, limits: Limits) -> Raster:
    plane = _plane(stream, page)
    values = _values(plane.channels, plane.depth, limits)
    mask = None if plane.mask is None else _values([plane.mask], 0, limits)
    mask = None if mask is None else upright(mask, plane.orientation)
    return plane.raster(upright(values, plane.orientation), mask)


def windows(stream: BinaryIO, page: int | None, limits: Limits) -> Windows | None:
    plane, shared = _plane(stream, page), SharedStream(stream)
    planes, slices, height, width, samples = plane.channels[0].shaped
    if slices > 1 or plane.orientation not in (None, 1) or not height * width:
        return None
    count = len(plane.channels)
    limits.check_scene(height, width, count * planes * samples)
    channels = [_window(each, shared, limits, count) for each in plane.channels]
    mask = None if plane.mask is None else _window(plane.mask, shared, limits, 4)

    def read(rows: slice, columns: slice) -> Raster:
        bands = [window(rows, columns) for window in channels]
        values = np.dstack(bands) if count > 1 else bands[0]
        return plane.raster(values, mask(rows, columns) if mask else None)

    # tifffile loads tags on first use, which must not be while threads share the stream.
    for tag in plane.channels[0].tags:
        _ = tag.value
    return Windows((height, width), read)


def _plane(stream: BinaryIO, page: int | None) -> Plane:
    file = TiffFile(stream, name="image.tif")  # left open: some tags load on first use
    has_one_header = (file.is_imagej or file.is_shaped) and file.series[0].is_truncated
    if has_one_header and not _is_cut_short(file, file.pages.first):
        raise InputError("a stack with one header for all its pages: export the page that you want")
    pages = [each.aspage() for each in file.pages]
    # Thumbnails, overviews and masks do not count as pages.
    pictures = [each for each in pages if not (each.is_reduced or each.is_mask)] or pages[:1]
    planes = [[pictures[n] for n in plane] for plane in pages_by_plane(file, len(pictures))]
    # The channels of a lone plane are also pages: a stack of masks is often saved so.
    may_be_pages = len(planes) == 1 < len(pictures)
    if may_be_pages and page is not None:
        planes = [[each] for each in planes[0]]
    channels, depth = _choose(planes, page)
    if len({(each.shaped, each.dtype) for each in channels}) > 1:
        raise ValueError("its channels differ in size or type")
    geometry = georeference(channels[0])
    mask = _mask(channels[0], pages)
    return Plane(channels, depth, mask, may_be_pages, is_composite(file), geometry)


def _choose(planes: list[list[TiffPage]], page: int | None) -> tuple[list[TiffPage], int]:
    """A page for each channel, and a depth within them."""
    if len(planes) == 1:
        return planes[0], pick_page(page, planes[0][0].imagedepth)
    chosen = planes[pick_page(page, len(planes))]
    return chosen, pick_page(None, chosen[0].imagedepth)


def _values(channels: list[TiffPage], depth: int, limits: Limits) -> NDArray[Any]:
    """(H, W, bands)"""
    planes, slices, height, width, samples = channels[0].shaped
    limits.check_pixels(height, width, len(channels) * planes * slices * samples)
    for each in channels:
        _prepare(each, limits)
    bands = [each.asarray(squeeze=False, maxworkers=1)[:, depth] for each in channels]
    stored = np.concat(bands) if len(bands) > 1 else bands[0]
    return np.moveaxis(stored, 0, 2).reshape(height, width, -1)


def _window(page: TiffPage, stream: SharedStream, limits: Limits, sharers: int) -> Window:
    _prepare(page, limits)
    planes, _, height, width, samples = page.shaped
    shape, dtype = (planes, height, width, samples), np.dtype(page.dtype)
    offsets, counts, decode_block = page.dataoffsets, page.databytecounts, page.decode
    is_plain = page.is_final and not page.is_tiled and all(counts)
    block = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    limits.check_pixels(1 if is_plain else block[0], block[1], planes * samples)
    if is_plain:
        stored = dtype.newbyteorder(page.parent.byteorder)
        return of_plain_rows(stream, offsets[0], shape, stored, sharers)
    left_out = np.broadcast_to(np.array(page.nodata, dtype), (*block, samples))
    tables: dict[str, Any] = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader}

    def load(index: int) -> NDArray[Any]:
        if not (offsets[index] and counts[index]):
            return left_out
        if counts[index] > 2 * left_out.nbytes + 2**20:
            raise ValueError("a tile or strip is far longer than its pixels")
        values = decode_block(stream.read(offsets[index], counts[index]), index, **tables)[0]
        return np.asarray(values)[0]

    return of_blocks(shape, dtype, block, load, sharers)


def _prepare(page: TiffPage, limits: Limits) -> None:
    limits.check_pixels(page.tilelength * page.tiledepth, page.tilewidth, page.shaped[-1])
    if page.photometric not in COLOUR_BANDS and not page.is_mask:
        raise InputError("a TIFF of raw sensor data or a rare colour model: export it as RGB")
    if _is_cut_short(page.parent, page):
        raise EOFError("it points past its own end")
    page.nodata = _no_data(page) or 0  # what fills the tiles that a sparse file leaves out


def _mask(page: TiffPage, pages: list[TiffPage]) -> TiffPage | None:
    """A mask follows its page, perhaps after the overviews."""
    for each in pages[pages.index(page) + 1 :]:
        if each.is_mask and each.shaped[1:4] == page.shaped[1:4]:
            return each
        if not (each.is_mask or each.is_reduced):
            break
    return None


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
    alphas = [
        n - len(page.extrasamples) for n, each in enumerate(page.extrasamples) if each in ALPHAS
    ]
    show = partial(_show, page) if is_picture else None
    if show and page.photometric == PHOTOMETRIC.SEPARATED:  # or its fourth band would be alpha
        values, show = show(values), None
    return Raster(
        values,
        is_picture=is_picture,
        show=show,
        no_data=_no_data(page),
        alpha_band=alphas[0] if alphas else None,
        rgb_bands=_rgb_bands(page),
        is_measured=any(name in page.tags for name in MAP_TAGS),
        lossy_format="JPEG inside TIFF" if page.compression in JPEG else None,
    )


def _no_data(page: TiffPage) -> float | None:
    """From the tag's text: tifffile reads the extremes of a type, which GDAL likes, as 0."""
    text, dtype = page.tags.valueof("GDAL_NODATA"), page.dtype
    if not text or dtype is None or dtype.kind == "b":
        return None
    number = float(text.replace(",", "."))
    if dtype.kind == "f":
        return float(dtype.type(number))
    fits = number.is_integer() and np.iinfo(dtype).min <= number <= np.iinfo(dtype).max
    return int(number) if fits else None


def _rgb_bands(page: TiffPage) -> tuple[int, ...] | None:
    """As GDAL names them."""
    named = {
        name: int(band)
        for band, name in GDAL_COLOUR.findall(page.tags.valueof("GDAL_METADATA") or "")
    }
    bands = tuple(named[name] for name in ("Red", "Green", "Blue") if name in named)
    return bands if len(bands) == 3 else None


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
