"""Polygons as GeoJSON. Those of a raster with a CRS are in longitude and latitude (RFC 7946)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np

from segfuse.core.label_map import LabelMap
from segfuse.io import gis
from segfuse.io.encoders import write_json_list
from segfuse.io.layer import Layer
from segfuse.io.outlines import Polygons, outlines

DECIMALS = 9  # of a degree: a tenth of a millimetre


def write_geojson(file: BinaryIO, layer: Layer, simplify: float = 0) -> None:
    file.write(b'{"type":"FeatureCollection","features":')
    write_json_list(file, _features(layer, simplify))
    file.write(b"}")


def geojson_document(label_map: LabelMap) -> dict[str, Any]:
    return {"type": "FeatureCollection", "features": list(_features(Layer.of(label_map), 0))}


def _features(layer: Layer, simplify: float) -> Iterator[dict[str, Any]]:
    """One for each foreground segment: a polygon, or a multipolygon if it is in pieces."""
    geometry = layer.geometry
    to_degrees = geometry and gis.to_degrees(geometry, layer.height, layer.width)
    for found in gis.simplified(layer, simplify) if simplify else outlines(layer):
        polygons = found.placed(geometry)
        if to_degrees:
            polygons = polygons.moved_to(to_degrees(polygons.points).round(DECIMALS))
            polygons = gis.cut_at_antimeridian(polygons)
        ids, areas = layer.ids[found.segments].tolist(), found.areas.tolist()
        for id_, area, shape in zip(ids, areas, _shapes(polygons), strict=True):
            properties = {"label": id_, "area": area}
            if geometry:
                properties["map_area"] = float(f"{area * geometry.pixel_area:.12g}")
            yield {"type": "Feature", "id": id_, "properties": properties, "geometry": shape}


def _shapes(polygons: Polygons) -> Iterator[dict[str, Any]]:
    rings, parts, features = map(np.ndarray.tolist, polygons.offsets)
    for first, end in pairwise(features):
        found = [
            [polygons.points[a:b].tolist() for a, b in pairwise(rings[outer : last + 1])]
            for outer, last in pairwise(parts[first : end + 1])
        ]
        if len(found) == 1:
            yield {"type": "Polygon", "coordinates": found[0]}
        else:
            yield {"type": "MultiPolygon", "coordinates": found}
