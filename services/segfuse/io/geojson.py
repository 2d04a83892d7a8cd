"""Polygons as GeoJSON. Those of a raster with a CRS are in longitude and latitude (RFC 7946)."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from segfuse.core.arrays import significant
from segfuse.core.label_map import LabelMap
from segfuse.io import gis
from segfuse.io.encoders import write_json_parts
from segfuse.io.layer import Layer
from segfuse.io.numerals import filled_in, nested, numerals
from segfuse.io.outlines import Polygons, outlines

DECIMALS = 9  # of a degree: a tenth of a millimetre
FEATURE = b'{"type":"Feature","id":%s,"properties":{"label":%s,"area":%s%s},"geometry":%s}'
POLYGON = b'{"type":"Polygon","coordinates":[[[%s]]]}'
MULTIPOLYGON = b'{"type":"MultiPolygon","coordinates":[[[[%s]]]]}'


def write_geojson(file: BinaryIO, layer: Layer, simplify: float = 0) -> None:
    file.write(b'{"type":"FeatureCollection","features":')
    write_json_parts(file, _features(layer, simplify))
    file.write(b"}")


def geojson_features(label_map: LabelMap) -> list[dict[str, Any]]:
    return list(json.loads(b"[%s]" % b",".join(_features(Layer.of(label_map), 0))))


def _features(layer: Layer, simplify: float) -> Iterator[bytes]:
    """One for each foreground segment, some thousands at a time."""
    geometry = layer.geometry
    to_degrees = geometry and gis.to_degrees(geometry, layer.height, layer.width)
    for found in gis.simplified(layer, simplify) if simplify else outlines(layer):
        polygons, map_areas = found.placed(geometry), [b""] * found.areas.size
        if to_degrees:
            polygons = polygons.moved_to(to_degrees(polygons.points).round(DECIMALS))
            polygons = gis.cut_at_antimeridian(polygons)
        if geometry:
            areas = numerals(significant(found.areas * geometry.pixel_area, 12))
            map_areas = [b',"map_area":' + area for area in areas]
        ids = numerals(layer.ids[found.segments])
        yield filled_in(FEATURE, [ids, ids, numerals(found.areas), map_areas, _shapes(polygons)])


def _shapes(polygons: Polygons) -> list[bytes]:
    """Each segment's polygon, or its multipolygon if it is in pieces."""
    points = np.arange(0, polygons.points.size + 1, 2)
    coordinates = nested(polygons.points, points, *polygons.offsets)
    pieces = np.diff(polygons.offsets[-1]).tolist()
    return [
        (POLYGON if count == 1 else MULTIPOLYGON) % each
        for count, each in zip(pieces, coordinates, strict=True)
    ]
