"""A prompt as the body of a request."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segfuse import InputError
from segfuse.io import encode_array, encode_tiff
from segfuse.outputs import SELECTION_OUTPUTS, parse_objects


def body_of(name: str, prompt: Mapping[str, Any], scribbles: ArrayLike | None) -> dict[str, Any]:
    """As httpx takes it. Only the files of a selection have one."""
    given = {key: value for key, value in prompt.items() if value is not None}
    if name not in SELECTION_OUTPUTS:
        if given or scribbles is not None:
            raise InputError(
                f"{name} takes no prompt: those that do are {', '.join(SELECTION_OUTPUTS)}"
            )
        return {}
    objects = parse_objects(given | {key: list(given[key]) for key in given.keys() & {"objects"}})
    if scribbles is None:
        return {"json": {"objects": objects}}
    if len(objects) != 1:
        raise InputError("scribbles belong to one object: give them with at most one box")
    fields = {key: _text(value) for key, value in objects[0].items() if value not in (None, ())}
    return {"data": fields, "files": {"scribbles": _file_of(np.asarray(scribbles))}}


def is_labels(array: NDArray[Any]) -> bool:
    return array.ndim == 2 and array.size > 0 and array.dtype.kind in "bui"


def _file_of(array: NDArray[Any]) -> bytes:
    """Labels are compressed. Anything else goes as it is, for the server to judge."""
    return encode_tiff(array) if is_labels(array) else encode_array(array)


def _text(value: object) -> str:
    """Rows of numbers become `1,2;3,4`."""
    if not isinstance(value, tuple):
        return str(value)
    return ";".join(",".join(map(str, row)) for row in np.atleast_2d(value).tolist())
