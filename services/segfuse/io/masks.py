"""One image's binary masks, which may overlap, from an annotation file of any format."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.masks import Mask, check_masks
from segfuse.errors import InputError
from segfuse.io.annotations.folders import parts_of, stem_of
from segfuse.io.annotations.model import UNNAMED, AnnotatedImage, DataSet, reading, size_cure
from segfuse.io.annotations.readers import data_sets_in
from segfuse.io.source import Source, opened


def read_masks(
    source: Source,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    image_id: int | str | None = None,
    rater: str | None = None,
) -> list[Mask]:
    """Read one image's binary masks, which may overlap, from an annotation file.

    The file is COCO's, SAM's, LabelMe's, CVAT's, Label Studio's or YOLO's. Polygons, boxes and
    ellipses get the pixels that pycocotools gives them. Points and lines are left out, with a
    warning.

    Parameters
    ----------
    source : path-like or bytes
        The file's path, or its content.
    name : str, optional
        What to call the file in messages; by default its path.
    limits : Limits, optional
        The largest file to read.
    image_id : int or str, optional
        The id or the name of the image whose masks to read, if the file covers several.
    rater : str, optional
        Whose masks to read, if a Label Studio file has several annotators'.

    Returns
    -------
    list of Mask
        All of one size, in the file's order; perhaps none. `fuse` makes one partition of them.

    Raises
    ------
    InputError
        If the file cannot be opened, is damaged or of another format, or leaves a choice open.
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
        by_rater = masks_in(stream, source, limits, image_id, may_lack_image=False)
        chosen = [masks for own, masks in by_rater.items() if rater in (None, own)]
        if len(chosen) != 1:
            raise InputError(f"pick one of {_listed(list(by_rater))} with the option rater")
        return chosen[0]


def masks_in(
    stream: BinaryIO,
    source: Source,
    limits: Limits,
    image_id: int | str | None,
    *,
    may_lack_image: bool,
) -> dict[str, list[Mask]]:
    """The masks of each rater who had the image.

    With `may_lack_image`, a result list has none of an unknown image: the model found nothing.
    """
    data_sets = data_sets_in(stream, source, limits)
    if skipped := sum((each.skipped for each in data_sets), Counter[str]()):
        counts = ", ".join(f"{kind} ({count:,})" for kind, count in sorted(skipped.items()))
        logging.getLogger("segfuse").warning(f"Left out of the masks: {counts}")
    images = {name: image for each in data_sets for name, image in each.images.items()}
    is_results = data_sets[0].format == "coco-results"
    if is_results and all(image.id is None for image in images.values()):
        image_id = None  # SAM's list is of whichever image is meant
    name = _picked(images, image_id, may_lack_image and is_results)
    if name is None:
        return {each.rater: [] for each in data_sets}
    return {
        each.rater: _masks(each.images[name], each, limits)
        for each in data_sets
        if name in each.images
    }


def _picked(
    images: dict[str, AnnotatedImage], image_id: int | str | None, may_lack: bool
) -> str | None:
    known = {name: name if image.id is None else str(image.id) for name, image in images.items()}
    if image_id is None:
        found = [name for name, image in images.items() if image.objects]
    else:
        found = [name for name, id_ in known.items() if id_ == str(image_id)] or [
            name for name in known if str(image_id) in _short_names(name)
        ]
    if len(found) > 1:
        choices = _listed([known[name] for name in found])
        raise InputError(
            f"the masks are of {len(found):,} images: "
            f"pick one of {choices} with the option image_id"
        )
    # A name cannot be looked up in a list that has only numbers.
    is_like_them = str(image_id).isdigit() or not all(map(str.isdigit, known.values()))
    if not found and image_id is not None and not (may_lack and is_like_them):
        raise InputError(
            f"no mask has image_id {image_id}: the ids are {_listed([*known.values()])}"
        )
    return found[0] if found else None


def _short_names(name: str) -> tuple[str, ...]:
    return name, parts_of(name)[-1], stem_of(parts_of(name)[-1])


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")


def _masks(image: AnnotatedImage, data_set: DataSet, limits: Limits) -> list[Mask]:
    if image.objects and not image.has_size:
        raise InputError(f"the size of its image is unknown: {size_cure(data_set.format)}")
    masks, runs = [], 0
    for index, each in enumerate(image.objects):
        category, original = data_set.classes[each.name]
        is_named = original or each.name not in (UNNAMED, str(category))
        if data_set.format == "yolo" and category is not None:
            category += 1  # 0 is the background
        with reading(f"mask {index}"):
            masks.append(
                replace(each.mask, category=category, name=each.name if is_named else None)
            )
        # A few bytes of polygon can be thousands of runs.
        if (runs := runs + masks[-1].counts.size) > 2 * limits.max_pixels:
            raise limits.too_many_pixels(f"the outline of the first {index + 1:,} masks")
    check_masks(masks, limits)
    return masks
