"""Label maps as files, exact whatever their ids."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Labels
from segfuse.core.label_map import LabelMap, as_labels
from segfuse.errors import InputError
from segfuse.io import png
from segfuse.io.colours import PALETTE, has_colour_ids
from segfuse.io.encoders import encode_array, encode_json
from segfuse.io.files import split_suffix, write_atomically
from segfuse.io.layer import Layer
from segfuse.io.volumes import nifti, nrrd, tiff
from segfuse.io.volumes.volume import Volume

NARROWEST = np.uint8, np.uint16, np.int16, np.int32, np.uint32


def fits_png(label_map: LabelMap) -> bool:
    ids = label_map.run_ids()
    return 0 <= int(ids.min()) <= int(ids.max()) < 2**16 or _is_in_colours(label_map)


def encode_png(labels: LabelMap | NDArray[Any]) -> bytes:
    """A palette PNG, coloured in any viewer, for ids to 255; a 16-bit grey one to 65,535.

    Ids that were read from colours are written as those colours.
    """
    label_map = LabelMap.of(labels)
    if len(label_map.shape) > 2:
        raise InputError("PNG holds no volume: write NIfTI, NRRD, TIFF or .npy")
    ids = label_map.run_ids(*NARROWEST)
    if ids.dtype != np.uint8 and _is_in_colours(label_map):
        ids = (ids[:, None] >> [0, 8, 16]).astype(np.uint8)
    elif ids.dtype not in (np.uint8, np.uint16):
        raise InputError(
            f"the labels run from {ids.min():,} to {ids.max():,}, and PNG holds only "
            "0 to 65,535: write TIFF or .npy"
        )
    if ids.dtype != np.uint8 or ids.ndim > 1:
        return png.encode(label_map.runs.expand(ids))
    palette = PALETTE.copy()
    for id_, info in label_map.table.items():
        if info.colour and id_ in range(len(palette)):
            palette[id_] = info.colour
    return png.encode(label_map.runs.expand(ids), palette)


def encode_tiff(labels: LabelMap | NDArray[Any]) -> bytes:
    """A compressed TIFF, in the smallest integer type that holds the ids."""
    volume, dtype = _volume(labels)
    return tiff.encode(volume, dtype, "ZYX"[-len(volume.shape) :])


def write_tiled_tiff(file: BinaryIO, layer: Layer) -> None:
    """The same of labels from 1 that come in strips."""
    dtype = np.dtype(next(each for each in NARROWEST if layer.ids[-1] <= np.iinfo(each).max))
    strips = (runs.expand(runs.labels.astype(dtype)) for _, runs in layer.strips())
    volume = Volume(layer[:2], strips, layer.geometry, no_data=0 if layer.geometry else None)
    tiff.write(file, volume, dtype, "YX", is_tiled=True)


def encode_nifti(labels: LabelMap | NDArray[Any], *, compressed: bool = True) -> bytes:
    return nifti.encode(*_volume(labels), compressed=compressed)


def encode_nrrd(labels: LabelMap | NDArray[Any]) -> bytes:
    return nrrd.encode(*_volume(labels))


def encode_runs(labels: LabelMap | NDArray[Any]) -> bytes:
    """The runs in reading order as JSON, for a browser, which cannot read exact ids from a PNG."""
    label_map = LabelMap.of(labels)
    runs = label_map.runs
    sides = {"width": runs.width, "height": runs.height} | (
        {"depth": runs.depth} if runs.depth else {}
    )
    ids = label_map.ids[runs.labels].tolist()
    return encode_json(sides | {"lengths": runs.lengths.tolist(), "labels": ids})


ENCODERS: Mapping[str, Callable[[Labels], bytes]] = {
    ".png": encode_png,
    ".tif": encode_tiff,
    ".tiff": encode_tiff,
    ".npy": encode_array,
    ".nii": partial(encode_nifti, compressed=False),
    ".nii.gz": encode_nifti,
    ".nrrd": encode_nrrd,
}


def write_labels(path: str | os.PathLike[str], labels: NDArray[Any]) -> None:
    """Write a label map with its ids exact. Nobody ever sees half of the file.

    Parameters
    ----------
    path : path-like
        The file, whose name ends in .png, .tif, .tiff, .npy, .nii, .nii.gz or .nrrd. Its folders
        are made.
    labels : (H, W) or (D, H, W) ndarray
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
    suffix = split_suffix(path)[1]
    if suffix not in ENCODERS:
        raise InputError(f"{path}: a label map's name must end in {', '.join(ENCODERS)}")
    write_atomically(path, ENCODERS[suffix](as_labels(labels, volume=True)))


def _is_in_colours(label_map: LabelMap) -> bool:
    return has_colour_ids(label_map) and not (label_map.abstains and label_map.ids[0] < 0)


def _volume(labels: LabelMap | NDArray[Any]) -> tuple[Volume, np.dtype[Any]]:
    of = LabelMap.of(labels)
    ids, no_data = of.run_ids(*NARROWEST), of.void if of.geometry or of.void else None
    if no_data is not None and not np.can_cast(np.min_scalar_type(no_data), ids.dtype):
        ids = ids.astype(np.promote_types(np.min_scalar_type(no_data), ids.dtype))
    return Volume(of.shape, of.runs.strips(ids), of.geometry, of.table, no_data), ids.dtype
