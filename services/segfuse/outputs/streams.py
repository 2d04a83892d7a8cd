"""The outputs that are written as they are made, and so suit a scene of any size."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np

from segfuse.fusion.consensus import Consensus
from segfuse.io.encoders import encode_csv, write_json_list, write_json_parts
from segfuse.io.geojson import write_geojson
from segfuse.io.gis import write_geopackage
from segfuse.io.label_writers import encode_tiff, write_tiled_tiff
from segfuse.io.value_writers import write_npy
from segfuse.outputs.region_table import Columns, measure, raster_columns
from segfuse.outputs.report_tables import disputed_region_rows
from segfuse.outputs.subject import Subject, Windowed
from segfuse.outputs.table_text import csv_parts, json_parts, records


@dataclass(frozen=True)
class Streamed:
    """A writer to a seekable file, which also serves as an encoder."""

    write: Callable[[BinaryIO, Subject], None]

    def __call__(self, of: Subject) -> bytes:
        self.write(file := io.BytesIO(), of)
        return file.getvalue()


@Streamed
def labels_tiff(file: BinaryIO, of: Subject) -> None:
    if isinstance(of.result, Windowed):
        write_tiled_tiff(file, of.layer)
    else:
        file.write(encode_tiff(of.label_map))


@Streamed
def disagreement_npy(file: BinaryIO, of: Subject) -> None:
    write_npy(file, of.disagreement, of.disagreement.shape)


@Streamed
def probabilities_npy(file: BinaryIO, of: Subject) -> None:
    write_npy(file, of.probabilities, (len(of.probabilities.values), *of.probabilities.shape))


@Streamed
def geojson(file: BinaryIO, of: Subject) -> None:
    write_geojson(file, of.layer, of.simplify)


@Streamed
def geopackage(file: BinaryIO, of: Subject) -> None:
    columns = measure(of.layer, of.scene if of.image else None)
    fields = {name: columns[name] for name in ("label", "area")}
    if isinstance(of.result, Consensus):
        fields |= _of_fusion(of)
    write_geopackage(file, of.layer, fields | raster_columns(columns), of.simplify)


@Streamed
def table_json(file: BinaryIO, of: Subject) -> None:
    columns = measure(of.layer, of.scene, of.boundaries_in)
    write_json_parts(file, json_parts(columns, of.layer.foreground))


@Streamed
def table_csv(file: BinaryIO, of: Subject) -> None:
    columns = measure(of.layer, of.scene, of.boundaries_in)
    file.writelines(csv_parts(columns, of.layer.foreground))


@Streamed
def disputes_json(file: BinaryIO, of: Subject) -> None:
    regions = zip(of.consensus.report["regions"], _measured(of), strict=True)
    write_json_list(file, (region | more for region, more in regions))


def disputes_csv(of: Subject) -> bytes:
    (header, *rows), measured = disputed_region_rows(of.consensus.report), _measured(of)
    rows = [[*row, *more.values()] for row, more in zip(rows, measured, strict=True)]
    return encode_csv([[*header, *next(iter(measured), {})], *rows], bom=True)


def _measured(of: Subject) -> list[dict[str, Any]]:
    """What a raster adds to each region in a fusion's report."""
    labels = [region["label"] for region in of.consensus.report["regions"]]
    is_raster = len(of.shape) == 2 and (of.layer.geometry or (of.image and of.picture.bands))
    if not is_raster:
        return [{} for _ in labels]
    of = replace(of, result=replace(of.consensus, decisions={}))  # which the report is about
    columns = raster_columns(measure(of.layer, of.scene if of.image else None))
    return records(columns, of.layer.ids[1:].searchsorted(labels) + 1)


def _of_fusion(of: Subject) -> Columns:
    ids = of.layer.ids.tolist()
    disputes = {region["label"]: region["dispute"] for region in of.consensus.report["regions"]}
    columns = {"dispute": np.array([disputes.get(id_, np.nan) for id_ in ids], float)}
    if any(names := [of.label_map.info(id_).name for id_ in ids]):
        columns["name"] = np.array(names, object)
    return columns
