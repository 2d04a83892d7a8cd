"""What needs GDAL or GEOS, and so the extra `geo`. They are loaded on first use."""

import shutil
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Doubles, Indices
from segfuse.core.geometry import Geometry
from segfuse.core.label_map import VOID
from segfuse.errors import InputError
from segfuse.io.layer import Layer
from segfuse.io.outlines import Polygons, outlines
from segfuse.io.volumes import tiff
from segfuse.io.volumes.volume import Volume

WGS_84 = "EPSG:4326"
BATCH_POINTS = 1 << 20  # that are gathered before they are simplified


def has_extra() -> bool:
    return all(map(find_spec, ("pyogrio", "rasterio", "shapely")))


def require_extra(what: str) -> None:
    if not has_extra():
        raise InputError(f"{what} needs the extra geo: pip install 'segfuse[geo]'")


def write_geopackage(
    file: BinaryIO, layer: Layer, columns: Mapping[str, NDArray[Any]], simplify: float = 0
) -> None:
    """One layer, `regions`, in the raster's own CRS. Each column has a row for every segment."""
    require_extra("a GeoPackage")
    import pyogrio.raw
    import shapely

    crs = layer.geometry and _crs(layer.geometry)
    batches = simplified(layer, simplify) if simplify else outlines(layer)
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        path = Path(folder, "regions.gpkg")  # SQLite writes only to a file
        for polygons in chain([next(batches, Polygons.none())], batches):
            pyogrio.raw.write(
                path,
                shapely.to_wkb(_shapes(polygons.placed(layer.geometry))),
                [column[polygons.segments] for column in columns.values()],
                list(columns),
                geometry_type="MultiPolygon",
                crs=crs.to_wkt() if crs else None,
                append=path.exists(),
                dataset_options={"VERSION": "1.2"},  # which QGIS reads without a warning since 3.0
            )
        # Without its time stamp and its count of changes, it has the same bytes every time.
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("UPDATE gpkg_contents SET last_change = '1970-01-01T00:00:00.000Z'")
            database.execute("VACUUM INTO ?", [str(copy := Path(folder, "copy"))])
        with copy.open("rb") as written:
            shutil.copyfileobj(written, file)


def simplified(layer: Layer, tolerance: float) -> Iterator[Polygons]:
    """The outlines with fewer points. The frame, and what borders on void, stay as they are.

    A border is simplified once both its polygons are there, so each is held until all its
    neighbours have come.
    """
    require_extra("simplify")
    import shapely

    pairs, has_come = _neighbours(layer), np.zeros(layer.ids.size, bool)
    held = np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, object)
    with_background = layer._replace(foreground=np.arange(VOID + 1, layer.ids.size))
    for batch in _batches(outlines(with_background, True)):
        new = ((each.segments, each.areas, _shapes(each)) for each in batch)
        segments, areas, shapes = map(np.concat, zip(held, *new, strict=True))
        shapes = shapely.coverage_simplify(shapes, tolerance, simplify_boundary=False)
        has_come[segments] = True
        pairs = pairs[~has_come[pairs].all(axis=1)]
        waits = np.isin(segments, pairs)
        held = segments[waits], areas[waits], shapes[waits]
        if (ready := ~waits & np.isin(segments, layer.foreground)).any():
            yield Polygons(segments[ready], areas[ready], *_ragged(shapes[ready]))


def _batches(found: Iterable[Polygons]) -> Iterator[list[Polygons]]:
    batch, points = [], 0
    for polygons in found:
        batch.append(polygons)
        if (points := points + len(polygons.points)) >= BATCH_POINTS:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch


def _neighbours(layer: Layer) -> Indices:
    """`[pair, 2]`: the segments that share a border, without void."""
    count, keys, above = np.int64(layer.ids.size), [], np.full(layer.width, VOID, np.int32)
    for _, runs in layer.strips():
        rows = np.vstack([above, runs.decode()])
        for one, other in (rows[:-1], rows[1:]), (rows[:, :-1], rows[:, 1:]):
            apart = one != other
            keys.append(np.unique(one[apart] * count + other[apart]))
        above = rows[-1]
    pairs = np.column_stack(np.divmod(np.concat(keys), count))
    return pairs[(pairs != VOID).all(axis=1)]


def to_degrees(geometry: Geometry, height: int, width: int) -> Callable[[Doubles], Doubles] | None:
    """From map coordinates to longitude and latitude. None without a CRS on the earth.

    Longitudes do not jump within the raster, and so may pass 180.
    """
    if geometry.crs is None:
        return None
    if geometry.crs == WGS_84:
        return lambda points: points
    require_extra("GeoJSON in longitude and latitude")
    from rasterio.warp import transform

    crs = _crs(geometry)
    if not crs or not (crs.is_projected or crs.is_geographic):
        return None

    def project(points: Doubles) -> Doubles:
        try:
            degrees = np.column_stack(transform(crs, WGS_84, *points.T))
        except Exception as error:  # GDAL's own have no public type
            raise _off_the_earth(error) from None
        if not np.isfinite(degrees).all():
            raise _off_the_earth("they lie outside its projection")
        return degrees

    middle = project(geometry.on_map(np.array([[width, height]]) / 2))[0, 0]

    def unwrapped(points: Doubles) -> Doubles:
        degrees = project(points)
        degrees[:, 0] -= 360 * ((degrees[:, 0] - middle) / 360.001).round()
        return degrees

    return unwrapped


def cut_at_antimeridian(polygons: Polygons) -> Polygons:
    """Bring what lies past 180 degrees east or west round to the other side."""
    if (np.abs(polygons.points[:, 0]) <= 180).all():
        return polygons
    require_extra("GeoJSON that passes the antimeridian")
    import shapely
    from shapely.affinity import translate

    shapes, world = _shapes(polygons), shapely.box(-180, -91, 180, 91)
    for n in np.flatnonzero(np.abs(shapely.bounds(shapes)[:, ::2]).max(axis=1) > 180):
        parts = shapely.get_parts([translate(shapes[n], turn) & world for turn in (-360, 0, 360)])
        shapes[n] = shapely.MultiPolygon([*parts[shapely.area(parts) > 0]])
    return Polygons(polygons.segments, polygons.areas, *_ragged(shapes))


def _off_the_earth(cause: object) -> InputError:
    return InputError(
        f"some regions have no longitude and latitude ({cause}): write regions.gpkg instead"
    )


def _crs(geometry: Geometry) -> Any:
    """What GDAL makes of the GeoTIFF's keys. It sees only a file of our own, with one pixel."""
    if geometry.crs is None:
        return None
    from rasterio import MemoryFile

    pixel = np.zeros((1, 1), np.uint8)
    content = tiff.encode(Volume((1, 1), [pixel], geometry), pixel.dtype, "YX")
    with MemoryFile(content) as file, file.open(driver="GTiff") as dataset:
        return dataset.crs


def _shapes(polygons: Polygons) -> NDArray[np.object_]:
    import shapely

    kind = shapely.GeometryType.MULTIPOLYGON
    return shapely.from_ragged_array(kind, polygons.points.astype(float), polygons.offsets)


def _ragged(shapes: NDArray[np.object_]) -> tuple[Doubles, Any]:
    import shapely

    _, points, offsets = shapely.to_ragged_array(shapely.orient_polygons(shapes))
    return points, (*offsets, np.arange(len(shapes) + 1))[:3]  # plain polygons have one level less
