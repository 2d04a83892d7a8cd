"""Reading label maps, with their ids exact."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Labels
from segfuse.core.label_map import as_labels
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import parse_options
from segfuse.errors import InputError
from segfuse.io.decoders import SUFFIXES, decode, mat
from segfuse.io.decoders.raster import Raster, pick_page
from segfuse.io.images import ReadOptions
from segfuse.io.source import Source, opened

LABEL_SUFFIXES = frozenset({*SUFFIXES, ".mat"})


def read_labels(
    source: Source,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    page: int | None = None,
) -> Labels:
    """Read a PNG, TIFF, BMP, GIF, .npy or .mat label map, with its ids exact.

    Parameters
    ----------
    source : path-like or bytes
        The file's path, or its content, which alone decides the format.
    name : str, optional
        What to call the file in messages; by default its path.
    limits : Limits, optional
        The largest file to read.
    page : int, optional
        Which page, or which annotator of a .mat file, counting from 0.

    Returns
    -------
    (H, W) ndarray of int
        The stored values. A palette file gives its indices, and an RGB one R + 256 G + 65536 B.

    Raises
    ------
    InputError
        If the file cannot be opened, is damaged or of another format, or lossy, or needs page.
    LimitError
        If its header says that it is past `limits`.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> segfuse.write_labels("out/ids.png", np.array([[0, 300]]))
    >>> segfuse.read_labels("out/ids.png")
    array([[  0, 300]], dtype=uint16)
    """
    page = parse_options(ReadOptions, {"page": page})["page"]
    with opened(source, name, limits) as stream:
        if not _is_mat(stream):
            return _ids(decode(stream, page, limits))
        maps = mat.read_maps(stream, limits)
        return as_labels(maps[pick_page(page, len(maps), "label maps")])


def read_truths(
    source: Source, *, name: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[Labels]:
    """Read every annotator's map from a BSDS .mat file, or the one map of any other file.

    Parameters
    ----------
    source : path-like or bytes
        The file's path, or its content, which alone decides the format.
    name : str, optional
        What to call the file in messages; by default its path.
    limits : Limits, optional
        The largest file to read.

    Returns
    -------
    list of (H, W) ndarray of int
        The maps, as `read_labels` gives each, ready for `evaluate`.

    Raises
    ------
    InputError
        If the file cannot be opened, is damaged or of another format, or is lossy.
    LimitError
        If its header says that it is past `limits`.

    Examples
    --------
    >>> import numpy as np, scipy.io, segfuse
    >>> annotators = [{"Segmentation": np.eye(3)}, {"Segmentation": np.ones((3, 3))}]
    >>> scipy.io.savemat("truth.mat", {"groundTruth": np.array(annotators, object)})
    >>> [truth.shape for truth in segfuse.read_truths("truth.mat")]
    [(3, 3), (3, 3)]
    """
    with opened(source, name, limits) as stream:
        if not _is_mat(stream):
            return [_ids(decode(stream, None, limits))]
        return [as_labels(labels) for labels in mat.read_maps(stream, limits)]


def _is_mat(stream: BinaryIO) -> bool:
    start = stream.read(16)
    stream.seek(0)
    return mat.accepts(start)


def _ids(raster: Raster) -> Labels:
    if raster.lossy_format:
        raise InputError(
            f"{raster.lossy_format} is a lossy format, which blurs a mask's ids: export it as PNG"
        )
    values, count = raster.values, raster.values.shape[2]
    if raster.may_be_pages and not raster.is_picture:
        raise InputError("the array has three axes: pick a slice of the first with the option page")
    if not raster.is_picture:
        raise InputError(f"the file holds {count} bands, and a label map has one: export it alone")
    if count > 2 and values.max() == 1 and (values.sum(axis=2) == 1).all():
        raise InputError("the array is one-hot, with a band for each class: save its argmax")
    ids = _colour_ids(values) if count > 2 else as_labels(values[..., 0])
    return _with_transparent_as_one(ids, values[..., -1] == 0) if count in (2, 4) else ids


def _colour_ids(values: NDArray[Any]) -> Labels:
    red, green, blue = (values[..., band] for band in range(3))
    hidden = values[..., 3] == 0 if values.shape[2] == 4 else False
    if (((red == green) & (green == blue)) | hidden).all():
        return as_labels(red)
    is_byte = values.dtype.kind in "ui" and values.min() >= 0 and values.max() <= 255
    if not is_byte:
        raise InputError(
            f"its {values.shape[2]} channels of {values.dtype} are not 8-bit colours: "
            "export one channel of ids"
        )
    ids = blue.astype(np.int32)
    for band in (green, red):
        ids <<= 8
        ids += band.astype(np.uint8, copy=False)
    return ids


def _with_transparent_as_one(ids: Labels, hidden: Bools) -> Labels:
    """Transparent pixels are 0, or -1 where 0 is the id of visible ones."""
    if not hidden.any():
        return ids
    return np.where(hidden, np.int8(-1), ids) if (ids[~hidden] == 0).any() else ids * ~hidden
