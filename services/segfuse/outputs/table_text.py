"""Some segments' rows of the table of regions as JSON or CSV, some thousands at a time."""

import json
from collections.abc import Iterator
from typing import Any

from segfuse.core.arrays import Indices
from segfuse.core.strips import strips
from segfuse.io.encoders import encode_csv
from segfuse.io.numerals import filled_in, nested, numerals
from segfuse.outputs.region_table import CELLS, Columns, Lists


def json_parts(columns: Columns, segments: Indices) -> Iterator[bytes]:
    """An object for each row."""
    fields = (
        f'"{name}":[%s]' if isinstance(column, Lists) or column.ndim > 1 else f'"{name}":%s'
        for name, column in columns.items()
    )
    template = f"{{{','.join(fields)}}}".encode()
    return (filled_in(template, texts.values()) for texts in _texts(columns, segments))


def records(columns: Columns, segments: Indices) -> list[dict[str, Any]]:
    return list(json.loads(b"[%s]" % b",".join(json_parts(columns, segments))))


def csv_parts(columns: Columns, segments: Indices) -> Iterator[bytes]:
    """One number in a cell, apart from the neighbours, which spaces separate."""
    yield encode_csv([[cell for name in columns for cell in CELLS.get(name, [name])]])
    template = b",".join([b"%s"] * len(columns)) + b"\r\n"
    for texts in _texts(columns, segments):
        texts["neighbours"] = [each.replace(b",", b" ") for each in texts["neighbours"]]
        yield filled_in(template, texts.values(), between=b"").replace(b"null", b"")


def _texts(columns: Columns, segments: Indices) -> Iterator[dict[str, list[bytes]]]:
    for some in strips(segments.size, len(columns) + 1):
        parts = {name: column[segments[some]] for name, column in columns.items()}
        yield {
            name: nested(part.items, part.offsets) if isinstance(part, Lists) else numerals(part)
            for name, part in parts.items()
        }
