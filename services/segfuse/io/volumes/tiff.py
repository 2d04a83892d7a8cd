"""TIFF as a grid of values: stacks with their spacing, and GeoTIFF's coordinates."""

import io
import math
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from segfuse.core.geometry import RAS, Geometry
from segfuse.core.label_map import SegmentInfo
from segfuse.errors import InputError
from segfuse.io.volumes.volume import Volume

# A file does not reliably say whether these were used without loss.
LOSSY = "JPEG", "JP2000", "WEBP"
SCALE, TIEPOINT, TRANSFORMATION, NO_DATA = 33550, 33922, 34264, 42113
GEO_KEYS = {34735: "H", 34736: "d", 34737: "s"}  # the tags that hold the CRS, and their types
USER_DEFINED = 32767
LONGEST_KEYS = 20_000  # as text, far past any CRS: they are stored with each result
TILE = 256
IMAGEJ_TYPES = np.uint8, np.uint16, np.int16, np.float32


def check_exact(file: TiffFile) -> None:
    name = COMPRESSION(file.pages.first.compression).name
    if any(codec in name for codec in LOSSY):
        raise InputError(
            f"{name} inside TIFF can be a lossy format, which blurs a mask's ids: "
            "export it as PNG, or as TIFF with Deflate or LZW"
        )


def may_be_colours(file: TiffFile) -> bool:
    """tifffile saves any stack of three or four slices as the channels of one picture."""
    axes, shape = file.series[0].axes, file.series[0].shape
    return (file.is_shaped and axes == "SYX") or (axes == "CYX" and shape[0] <= 4)


def read_stack(file: TiffFile) -> Volume | None:
    """The file's pages, or None if it is one picture."""
    series = file.series[0]
    pages = [page.aspage() for page in file.pages]
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
    first = pages[0]
    if series.ndim > first.ndim or first.imagedepth > 1 or may_be_colours(file):
        shape = series.shape
    elif len(pages) > 1:
        shape = len(pages), *first.shape
    else:
        return None
    if first.axes.endswith("S") and series.dtype.kind != "f":
        raise InputError("a stack of colour pages: save their ids as grey or with a palette")
    if any(page.shape != first.shape for page in pages):
        raise InputError("its pages differ in size, so they are no volume: save each alone")

    def strips() -> Iterator[NDArray[Any]]:
        whole = len(pages) * first.size != np.prod(shape)  # ImageJ may write only one header
        yield from (each.asarray(maxworkers=1) for each in ([series] if whole else pages))

    no_data = int(first.nodata) if NO_DATA in first.tags and first.nodata % 1 == 0 else None
    return Volume(shape, strips(), _spacing(file, shape), _palette(first), no_data)


def georeference(page: TiffPage) -> Geometry | None:
    """Where a GeoTIFF lies. Its keys are kept as they are, so that any CRS survives."""
    tag, keys = page.tags.valueof, page.geotiff_tags or {}
    if tag(TRANSFORMATION):
        matrix = np.reshape(tag(TRANSFORMATION), (4, 4))[np.ix_([0, 1, 3], [0, 1, 3])]
    elif tag(SCALE) and len(tag(TIEPOINT) or ()) == 6:
        (across, down, *_), (column, row, _, x, y, _) = tag(SCALE), tag(TIEPOINT)
        matrix = np.array([[across, 0, x - column * across], [0, -down, y + row * down], [0, 0, 1]])
    else:
        return None
    stored = [tag(number) for number in GEO_KEYS]
    is_sound = np.isfinite([*matrix.flat, *np.ravel(stored[1] or ())]).all() and np.linalg.det(
        matrix
    )
    if not is_sound or len(str(stored)) > LONGEST_KEYS:
        return None
    centre = 0 if keys.get("GTRasterTypeGeoKey") == 2 else 0.5  # 2: they name pixels' centres
    is_projected = keys.get("GTModelTypeGeoKey") == 1 or "ProjectedCSTypeGeoKey" in keys
    code = keys.get(
        "ProjectedCSTypeGeoKey" if is_projected else "GeographicTypeGeoKey", USER_DEFINED
    )
    defining = {name: value for name, value in keys.items() if name.endswith("GeoKey")}
    defining = {name: value for name, value in defining.items() if "Citation" not in name}
    crs = f"EPSG:{int(code)}" if code != USER_DEFINED else str(defining) if defining else None
    header = {"geo keys": stored, "centre": centre}
    return Geometry(matrix @ _from_indices(centre), crs, header=header)


def encode(volume: Volume, dtype: np.dtype[Any], axes: str) -> bytes:
    """`axes` is YX or ZYX, perhaps after C for the classes. A GeoTIFF is tiled."""
    file = io.BytesIO()
    write(file, volume, dtype, axes, is_tiled=bool(volume.geometry and volume.geometry.is_mapped))
    return file.getvalue()


def write(
    file: IO[bytes], volume: Volume, dtype: np.dtype[Any], axes: str, *, is_tiled: bool
) -> None:
    """Tiles and slices are written as the strips come."""
    geometry, options, tags = volume.geometry, dict[str, Any](), []
    if geometry and geometry.is_mapped:
        tags = _geo_tags(geometry)
    elif geometry and axes == "ZYX" and dtype in IMAGEJ_TYPES:
        depth, height, width = geometry.spacing
        unit = geometry.header.get("unit", "mm" if geometry.crs == RAS else "pixel")
        metadata = {"axes": axes, "spacing": depth, "unit": unit}
        options = {"imagej": True, "resolution": (1 / width, 1 / height), "metadata": metadata}
    elif geometry and axes == "ZYX":
        sizes = {f"PhysicalSize{a}": size for a, size in zip(axes, geometry.spacing, strict=True)}
        options = {"ome": True, "metadata": {"axes": axes, **sizes}}
    if axes == "CYX" and volume.shape[0] > 1:
        options = {"planarconfig": "separate"}  # the bands of one picture
    if volume.no_data is not None:
        tags.append((NO_DATA, "s", 0, str(volume.no_data), True))
    colours = {id_: info.colour for id_, info in volume.table.items() if info.colour}
    if colours and geometry and dtype == np.uint8:  # other TIFFs stay grey, for OpenCV
        palette = np.array([colours.get(id_, (0, 0, 0)) for id_ in range(256)], np.uint16)
        options["colormap"] = 257 * palette.T

    options["photometric"] = "palette" if "colormap" in options else "minisblack"
    pixels: Any
    if is_tiled:
        is_big = math.prod(volume.shape) * dtype.itemsize > 2**31  # it may pack badly
        bands, lefts = _bands(volume, dtype, TILE), range(0, volume.shape[-1], TILE)
        pixels = (band[:, left : left + TILE] for band in bands for left in lefts)
        options |= {"shape": volume.shape, "dtype": dtype, "tile": (TILE, TILE), "bigtiff": is_big}
        options["maxworkers"] = 1  # more would first gather hundreds of megabytes
    elif "Z" in axes:
        pixels = _bands(volume, dtype, volume.shape[-2])
        options |= {"shape": volume.shape, "dtype": dtype}
    else:
        pixels = np.concat(list(volume.strips)).reshape(volume.shape)
    tifffile.imwrite(file, pixels, compression="zlib", extratags=tags, **options)


def _bands(volume: Volume, dtype: np.dtype[Any], most_rows: int) -> Iterator[NDArray[Any]]:
    """None crosses from one slice to the next."""
    *_, height, width = volume.shape
    rows = (row for strip in volume.strips for row in strip.reshape(-1, width))
    for _ in range(math.prod(volume.shape[:-2])):
        for top in range(0, height, most_rows):
            yield np.array(list(islice(rows, min(most_rows, height - top))), dtype)


def opened(stream: IO[bytes]) -> TiffFile:
    return TiffFile(stream, name="labels.tif")


def _from_indices(centre: float) -> NDArray[np.float64]:
    """From (row, column) to GeoTIFF's raster coordinates."""
    return np.array([[0, 1, centre], [1, 0, centre], [0, 0, 1]], np.float64)


def _geo_tags(geometry: Geometry) -> list[tuple[Any, ...]]:
    matrix = geometry.affine @ np.linalg.inv(_from_indices(geometry.header["centre"]))
    (across, shear, x), (tilt, down, y), _ = matrix.tolist()
    placement: dict[int, Any] = {SCALE: [across, -down, 0], TIEPOINT: [0, 0, 0, x, y, 0]}
    if shear or tilt or across < 0 or down > 0:
        placement = {TRANSFORMATION: [across, shear, 0, x, tilt, down, 0, y, *[0] * 7, 1]}
    keys = zip(GEO_KEYS.items(), geometry.header["geo keys"], strict=True)
    typed = [(number, "d", value) for number, value in placement.items()]
    typed += [(number, type_, value) for (number, type_), value in keys if value]
    return [(number, type_, len(value), value, True) for number, type_, value in typed]


def _spacing(file: TiffFile, shape: tuple[int, ...]) -> Geometry | None:
    """As ImageJ or OME state it."""
    if imagej := file.imagej_metadata:
        across, down = file.pages.first.resolution
        sizes, unit = [imagej.get("spacing", 1), 1 / down, 1 / across], imagej.get("unit")
    elif file.ome_metadata:
        images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        sizes, unit = [pixels.get(f"PhysicalSize{axis}", 1) for axis in "ZYX"], "micron"
    else:
        return None
    if sizes == [1, 1, 1] or len(shape) < 3:
        return None
    spaced = Geometry.spaced(sizes)
    return Geometry(spaced.affine, is_placed=False, header={"unit": unit or "pixel"})


def _palette(page: TiffPage) -> dict[int, SegmentInfo]:
    if page.photometric != PHOTOMETRIC.PALETTE:
        return {}
    colours = (np.asarray(page.colormap).T >> 8).tolist()
    return {id_: SegmentInfo(colour=tuple(colour)) for id_, colour in enumerate(colours[:256])}
