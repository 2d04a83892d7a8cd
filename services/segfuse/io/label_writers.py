"""Label maps as files, exact whatever their ids."""

import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

from segfuse.core.arrays import Labels
from segfuse.core.label_map import LabelMap, as_labels
from segfuse.errors import InputError
from segfuse.io.colours import PALETTE
from segfuse.io.encoders import encode_array, encode_json
from segfuse.io.files import write_atomically


def encode_png(labels: LabelMap | NDArray[Any]) -> bytes:
    """A palette PNG, coloured in any viewer, for ids to 255; a 16-bit grey one to 65,535."""
    label_map = LabelMap.of(labels)
    pixels = _narrowest(label_map)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(
            f"the labels run from {pixels.min():,} to {pixels.max():,}, and PNG holds only "
            "0 to 65,535: write TIFF or .npy"
        )
    image = Image.fromarray(pixels)
    if pixels.dtype == np.uint8:
        palette = PALETTE.copy()
        for id_, info in label_map.table.items():
            if info.colour and id_ in range(len(palette)):
                palette[id_] = info.colour
        image.putpalette(palette.tobytes())
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)  # twice as fast as the default, on small files
    return file.getvalue()


def encode_tiff(labels: LabelMap | NDArray[Any]) -> bytes:
    """A compressed grey TIFF, in the smallest integer type that holds the ids."""
    file, pixels = io.BytesIO(), _narrowest(LabelMap.of(labels))
    tifffile.imwrite(file, pixels, photometric="minisblack", compression="zlib")
    return file.getvalue()


def encode_runs(labels: LabelMap | NDArray[Any]) -> bytes:
    """The runs in reading order as JSON, for a browser, which cannot read exact ids from a PNG."""
    label_map = LabelMap.of(labels)
    runs = label_map.runs
    ids = label_map.ids[runs.labels].tolist()
    return encode_json(
        {
            "width": runs.width,
            "height": runs.height,
            "lengths": runs.lengths.tolist(),
            "labels": ids,
        }
    )


ENCODERS: Mapping[str, Callable[[Labels], bytes]] = {
    ".png": encode_png,
    ".tif": encode_tiff,
    ".tiff": encode_tiff,
    ".npy": encode_array,
}


def write_labels(path: str | os.PathLike[str], labels: NDArray[Any]) -> None:
    """Write a label map with its ids exact. Nobody ever sees half of the file.

    Parameters
    ----------
    path : path-like
        The file, whose name ends in .png, .tif, .tiff or .npy. Its folders are made.
    labels : (H, W) ndarray
        Integers, booleans or whole floats. PNG holds only ids from 0 to 65,535.

    Raises
    ------
    InputError
        If the array is no label map, the name has another ending, or PNG cannot hold the ids.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> segfuse.write_labels("out/ids.tif", np.array([[-1, 70_000]]))
    >>> segfuse.read_labels("out/ids.tif").tolist()
    [[-1, 70000]]
    """
    suffix = Path(path).suffix.lower()
    if suffix not in ENCODERS:
        raise InputError(f"{path}: a label map's name must end in {', '.join(ENCODERS)}")
    write_atomically(path, ENCODERS[suffix](as_labels(labels)))


def _narrowest(label_map: LabelMap) -> Labels:
    return label_map.decode(np.uint8, np.uint16, np.int16, np.int32, np.uint32)
