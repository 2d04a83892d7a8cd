"""Reading binary masks, which may overlap, from the RLE JSON of SAM and COCO."""

import json
import math
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from segfuse.core.arrays import Longs
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.masks import Mask, check_counts, check_same_size
from segfuse.errors import InputError
from segfuse.io import rle
from segfuse.io.source import Source, opened

Entry = dict[str, Any]


def read_masks(
    source: Source,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    image_id: int | str | None = None,
) -> list[Mask]:
    """Read one image's binary masks, which may overlap, from RLE JSON.

    The file is a COCO data set or result list, SAM's list of masks, an SA-1B file, or bare RLE
    objects, with counts as text or as numbers.

    Parameters
    ----------
    source : path-like or bytes
        The file's path, or its content.
    name : str, optional
        What to call the file in messages; by default its path.
    limits : Limits, optional
        The largest file to read.
    image_id : int or str, optional
        The image whose masks to read, if the file covers several.

    Returns
    -------
    list of Mask
        All of one size, in the file's order; perhaps none. `fuse` makes one partition of them.

    Raises
    ------
    InputError
        If the file cannot be opened, is damaged or of another format, or leaves image_id open.
    LimitError
        If the file or a mask's size is past `limits`.

    Examples
    --------
    >>> import segfuse
    >>> (mask,) = segfuse.read_masks(b'[{"size": [2, 2], "counts": [1, 3], "score": 0.9}]')
    >>> mask.score, mask.decode().tolist()
    (0.9, [[False, True], [True, True]])
    """
    with opened(source, name, limits) as stream:
        return masks_in(stream, limits, image_id, may_lack_image=False)


def masks_in(
    stream: BinaryIO, limits: Limits, image_id: int | str | None, *, may_lack_image: bool
) -> list[Mask]:
    """With `may_lack_image`, an unknown image has no masks: a model may have found nothing."""
    try:
        document = json.load(stream)
    except ValueError as error:
        raise InputError(f"not JSON ({error})") from None
    data_set = document if isinstance(document, dict) else {"annotations": document}
    entries = data_set.get("annotations", [document])
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise InputError("expected a list of RLE masks, or COCO's object with annotations")

    own_id = data_set.get("image", {}).get("image_id")  # SA-1B names it once
    ids = [str(entry.get("image_id", own_id)) for entry in entries]
    known = list(dict.fromkeys([*ids, *(str(image["id"]) for image in data_set.get("images", []))]))
    listed = ", ".join(known[:5]) + (", ..." if len(known) > 5 else "")
    if image_id is None and len(set(ids)) > 1:
        raise InputError(
            f"the masks are of {len(known):,} images: pick one of {listed} with the option image_id"
        )
    takes_all = image_id is None or known in ([], ["None"])
    if not (takes_all or may_lack_image or str(image_id) in known):
        raise InputError(f"no mask has image_id {image_id}: the ids are {listed}")

    names = {each["id"]: each.get("name") for each in data_set.get("categories", [])}
    masks: list[Mask] = []
    for index, entry in enumerate(entries):
        try:
            if takes_all or ids[index] == str(image_id):
                masks.append(_mask(entry, names, limits))
                check_same_size(masks[0], masks[-1])
        except InputError as error:
            raise type(error)(f"mask {index}: {error}") from None
    return masks


def _mask(entry: Entry, names: Mapping[Any, str], limits: Limits) -> Mask:
    encoded = entry.get("segmentation", entry)
    if isinstance(encoded, list):
        raise InputError(
            "its segmentation is a list, of polygons or pixels, not RLE: convert it with "
            "pycocotools' annToRLE, or run SAM with output_mode='coco_rle'"
        )
    if not isinstance(encoded, dict) or not {"size", "counts"} <= encoded.keys():
        raise InputError("expected a segmentation with a size and counts")

    size = _whole_numbers(encoded["size"], "size")
    if len(size) != 2 or size.min() < 1:
        raise InputError("its size is not [height, width]")
    height, width = size.tolist()
    limits.check_pixels(height, width)

    given = encoded["counts"]
    counts = rle.decompress(given) if isinstance(given, str) else _whole_numbers(given, "counts")
    check_counts(counts, height, width)
    score = entry.get("score", entry.get("predicted_iou"))
    if score is not None and not (isinstance(score, int | float) and math.isfinite(score)):
        raise InputError("its score is not a number")
    category = entry.get("category_id")
    if category is not None and not (isinstance(category, int) and abs(category) < 2**31):
        raise InputError("its category_id is not a whole number")
    return Mask(height, width, counts, score, category, names.get(category))


def _whole_numbers(values: object, field: str) -> Longs:
    if not isinstance(values, list) or not all(
        isinstance(value, int | float) and abs(value) < 2**63 and value % 1 == 0 for value in values
    ):
        raise InputError(f"its {field} must be a list of whole numbers")
    return np.array(values, np.int64)
