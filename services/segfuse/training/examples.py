"""What a model learns from: an image and its true regions, at the working size."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes
from segfuse.core.components import connected_components
from segfuse.core.geometry import check_size
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.limits import Limits
from segfuse.core.runs import Runs
from segfuse.errors import InputError
from segfuse.image.pyramid import Pyramid
from segfuse.inputs import gather
from segfuse.inputs.data_sets import masks_of
from segfuse.inputs.kinds import has_background
from segfuse.io import read_picture
from segfuse.methods.hierarchy import working_side
from segfuse.training.samples import Labels, Sample, refuse

BACKGROUND = 1
MOST_REGIONS = 2**16 - 1
THIN_VOID = 7  # working pixels, up to which a band of void is taken for an unsure outline

Truths = NDArray[np.uint16]


class Example(NamedTuple):
    rgb: Bytes
    truths: Truths
    """`[annotator, y, x]`: `VOID`, or a region. Each is connected, but for `BACKGROUND`."""
    has_objects: bool = False
    """Whether the regions are objects on the background, and not a division of the image."""
    weight: float = 1
    """How often it is drawn."""


def read_examples(
    samples: Sequence[Sample], void: int | None, working_size: int, limits: Limits, threads: Threads
) -> list[Example]:
    """An `InputError` names the files that cannot be used."""
    read = list(threads.map(partial(_read_or_fault, void, working_size, limits), samples))
    refuse([each for each in read if isinstance(each, str)])
    return [each for each in read if isinstance(each, Example)]


def _read_or_fault(
    void: int | None, working_size: int, limits: Limits, sample: Sample
) -> Example | str:
    try:
        picture = read_picture(sample.image, limits=limits)
        shape = picture.rgb.shape[:2]
        side = working_side(shape[0], shape[1], {"working_size": working_size})
        rgb, truths, votes = Pyramid(picture, side, averaged=True).working, [], []
        for labels in sample.labels:
            for label_map in _maps_of(labels, void, shape, limits):
                check_size(labels.name, label_map.shape, str(sample.image), shape)
                truths.append(_regions(labels.name, label_map, picture.valid, rgb.shape))
                votes.append(_has_objects(label_map))
    except InputError as error:
        return str(error)
    return Example(rgb, np.array(truths), 2 * sum(votes) > len(votes))


def _maps_of(
    labels: Labels, void: int | None, shape: tuple[int, ...], limits: Limits
) -> list[LabelMap]:
    name, source = labels
    if isinstance(source, Path):
        return gather([source], [name], void=void, limits=limits).maps
    if masks := masks_of(name, source):
        return gather([masks], [name], limits=limits).maps
    return [LabelMap.of(np.zeros(shape, np.uint8))]


def _regions(
    name: str, label_map: LabelMap, valid: NDArray[np.bool_] | None, shape: tuple[int, ...]
) -> Truths:
    """A class is as many regions as it has pieces, since a cut's regions are connected."""
    segments = resized(label_map.runs.decode(), shape)
    if valid is not None:
        segments *= resized(valid.view(np.uint8), shape)
    if not segments.any():
        raise InputError(f"{name}: every pixel is void")
    segments = _without_thin_void(segments)
    is_background = (label_map.ids == 0)[segments] & _has_objects(label_map)
    regions = connected_components(Runs.encode(segments * ~is_background)).decode() + BACKGROUND
    if regions.max() > MOST_REGIONS:
        raise InputError(f"{name}: it has over {MOST_REGIONS:,} regions, so it is no label map")
    return np.where(segments == VOID, VOID, regions).astype(np.uint16)


def _without_thin_void(segments: NDArray[np.int32]) -> NDArray[np.int32]:
    """Where outlines are drawn as void, there would be no boundary left to learn."""
    is_void = segments == VOID
    if not is_void.any():
        return segments
    square = np.ones((THIN_VOID + 1, THIN_VOID + 1), np.uint8)
    is_wide = ndimage.binary_opening(is_void, square)
    nearest = ndimage.distance_transform_edt(is_void, return_distances=False, return_indices=True)
    return np.where(is_wide, VOID, segments[*nearest])


def _has_objects(label_map: LabelMap) -> bool:
    """A mask has, and so has a map whose ids are mostly in one piece each, amid id 0."""
    runs, count = label_map.runs, label_map.foreground.size
    if count < 2 or label_map.kind == "instances":
        return True
    pieces = connected_components(runs).labels[(label_map.ids != 0)[runs.labels]]
    return has_background(label_map) and np.unique(pieces).size < 1.5 * count


def resized(labels: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """The label at the centre of each new pixel. Any leading axes stay."""
    y, x = (
        (np.arange(new) * 2 + 1) * old // (2 * new)
        for old, new in zip(labels.shape[-2:], shape, strict=False)
    )
    return labels[..., y[:, None], x]
