"""Arrays of numbers as JSON text, with no step in Python for each number."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from segfuse.core.arrays import Indices


def numerals(column: NDArray[Any]) -> list[bytes]:
    """Each number, or each row without its brackets. What is not finite is `null`."""
    if not len(column):
        return []
    if column.ndim == 1:
        return _listed(column)[1:-1].split(b",")
    return nested(column, np.arange(0, column.size + 1, column.shape[1]))


def nested(numbers: NDArray[Any], *offsets: Indices) -> list[bytes]:
    """Lists of lists, each without its first opening brackets and its last closing ones.

    The first offsets say where each innermost list starts among the numbers, the next where each
    list of those starts, and so on. Only the outermost may be empty.
    """
    text = np.frombuffer(bytearray(_listed(numbers)), np.uint8)
    gaps = np.concat([[0], np.flatnonzero(text == ord(",")), [text.size - 1]])
    for depth, starts in enumerate(offsets):
        gaps = gaps[starts]
        text[gaps] = depth
    marked = text[1:-1].tobytes()
    for depth in range(len(offsets) - 1):
        marked = marked.replace(bytes([depth]), b"]" * (depth + 1) + b"," + b"[" * (depth + 1))
    filled = iter(marked.split(bytes([len(offsets) - 1])))
    return [next(filled) if size else b"" for size in np.diff(offsets[-1]).tolist()]


def filled_in(template: bytes, columns: Iterable[Sequence[object]], between: bytes = b",") -> bytes:
    """A `%` template once for each row."""
    return between.join(map(template.__mod__, zip(*columns, strict=True)))


def _listed(numbers: NDArray[Any]) -> bytes:
    return to_json(numbers.ravel().tolist(), inf_nan_mode="null")
