"""Reading label maps, with their ids exact."""

import numpy as np

from segfuse.core.arrays import Labels
from segfuse.core.label_map import LabelMap
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import parse_options
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.io.decoders.raster import pick_page
from segfuse.io.images import ReadOptions
from segfuse.io.maps import maps_in, opened_maps
from segfuse.io.source import Source


def read_labels(
    source: Source,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    page: int | None = None,
) -> Labels:
    """Read a PNG, TIFF, BMP, GIF, NIfTI, NRRD, .npy or .mat label map, with its ids exact.

    Parameters
    ----------
    source : path-like or bytes
        The file's path, or its content, which alone decides the format.
    name : str, optional
        What to call the file in messages; by default its path.
    limits : Limits, optional
        The largest file to read.
    page : int, optional
        Which page of a stack, or which annotator of a .mat file, counting from 0.

    Returns
    -------
    (H, W) or (D, H, W) ndarray of int
        The stored values. A palette file gives its indices, and an RGB one R + 256 G + 65536 B.
        A volume's axes are (z, y, x), as in SimpleITK: the reverse of nibabel's.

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
    with opened_maps(source, name, limits) as stream:
        maps = maps_in(stream, limits, page)
        return _ids(maps[pick_page(None, len(maps), "label maps")])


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
    with opened_maps(source, name, limits) as stream:
        return list(map(_ids, maps_in(stream, limits)))


def _ids(found: LabelMap | ValueMap) -> Labels:
    if isinstance(found, ValueMap):
        raise InputError(
            "a label map holds whole numbers, and this has probabilities: "
            "give the file itself to fuse, or turn them into ids first"
        )
    return found.decode(*[np.uint8] * (found.dtype == bool))
