"""What a model learns from: an image and its true regions, at the working size."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bools, Bytes, Ints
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
from segfuse.training.options import TrainOptions
from segfuse.training.samples import Labels, Sample, refuse

BACKGROUND = 1
MOST_REGIONS = 2**16 - 1
SMALLEST_OBJECT = 6  # working pixels across, below which the network misses many
SHORE = 0.8  # of all outlines, which a background has if its id does not tell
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

    @property
    def is_blank(self) -> bool:
        """Whether nobody drew a boundary."""
        return all(np.ptp(truth[truth != VOID]) == 0 for truth in self.truths)


def read_examples(
    samples: Sequence[Sample], options: TrainOptions, limits: Limits, threads: Threads
) -> list[Example]:
    """An `InputError` names the files that cannot be used."""
    read = list(threads.map(partial(_read_or_fault, options, limits), samples))
    refuse([each for each in read if isinstance(each, str)])
    examples = [each for each in read if isinstance(each, Example)]
    _warn_of_specks(examples, options["working_size"])
    return examples


def _warn_of_specks(examples: Sequence[Example], working_size: int) -> None:
    shrunk = [each for each in examples if each.has_objects and max(each.rgb.shape) >= working_size]
    areas = [a for each in shrunk for a in np.bincount(each.truths[0].ravel())[BACKGROUND + 1 :]]
    if areas and np.median(areas) < SMALLEST_OBJECT**2:
        logging.getLogger("segfuse").warning(
            f"Most objects are under {SMALLEST_OBJECT} pixels wide at the working size, "
            f"{working_size}: raise working_size, or cut the images into parts"
        )


def _read_or_fault(options: TrainOptions, limits: Limits, sample: Sample) -> Example | str:
    try:
        picture = read_picture(
            sample.image, limits=limits, page=options["page"], bands=options["bands"]
        )
        shape = picture.rgb.shape[:2]
        side = working_side(shape[0], shape[1], {"working_size": options["working_size"]})
        rgb, truths, votes = Pyramid(picture, side, averaged=True).working, [], []
        for labels in sample.labels:
            for label_map in _maps_of(labels, options, shape, limits):
                check_size(labels.name, label_map.shape, str(sample.image), shape)
                segments = _segments(labels.name, label_map, picture.valid, rgb.shape)
                background = _background(label_map, segments)
                truths.append(_regions(labels.name, segments, background))
                votes.append(background is not None)
    except InputError as error:
        return str(error)
    return Example(rgb, np.array(truths), 2 * sum(votes) > len(votes))


def _maps_of(
    labels: Labels, options: TrainOptions, shape: tuple[int, ...], limits: Limits
) -> list[LabelMap]:
    name, source = labels
    if isinstance(source, Path):
        return gather(
            [source], [name], kind=options["kind"], void=options["void"], limits=limits
        ).maps
    if masks := masks_of(name, source):
        return gather([masks], [name], kind=options["kind"], limits=limits).maps
    return [LabelMap.of(np.zeros(shape, np.uint8))]


def _segments(name: str, label_map: LabelMap, valid: Bools | None, shape: Sequence[int]) -> Ints:
    segments = picked_labels(label_map.runs.decode(), shape)
    if valid is not None:
        segments *= picked_labels(valid.view(np.uint8), shape)
    if not segments.any():
        raise InputError(f"{name}: every pixel is void")
    return _without_thin_void(segments)


def _regions(name: str, segments: Ints, background: Bools | None) -> Truths:
    """A class is as many regions as it has pieces, since a cut's regions are connected."""
    drawn = segments if background is None else segments * ~background
    regions = connected_components(Runs.encode(drawn)).decode() + BACKGROUND
    if regions.max() > MOST_REGIONS:
        raise InputError(f"{name}: it has over {MOST_REGIONS:,} regions, so it is no label map")
    return np.where(segments == VOID, VOID, regions).astype(np.uint16)


def _without_thin_void(segments: Ints) -> Ints:
    """Where outlines are drawn as void, there would be no boundary left to learn."""
    is_void = segments == VOID
    if not is_void.any():
        return segments
    square = np.ones((THIN_VOID + 1, THIN_VOID + 1), np.uint8)
    is_wide = ndimage.binary_opening(is_void, square)
    nearest = ndimage.distance_transform_edt(is_void, return_distances=False, return_indices=True)
    return np.where(is_wide, VOID, segments[*nearest])


def _background(label_map: LabelMap, segments: Ints) -> Bools | None:
    """Where it is, if the rest are objects on it. Its id may be any, as that of white is."""
    frame = np.concat([segments[0], segments[-1], segments[:, 0], segments[:, -1]])
    around = int(np.bincount(frame).argmax())
    is_around = segments == around
    if around != VOID and _has_islands(segments, is_around):
        return np.asarray(is_around)
    return (label_map.ids == 0)[segments] if _has_objects_on_0(label_map) else None


def _has_islands(segments: Ints, is_around: Bools) -> bool:
    """Whether several things lie apart in one segment, so that nearly all outlines are its own."""
    outlines, shores = (
        sum(np.count_nonzero(np.diff(each, axis=axis)) for axis in (0, 1))
        for each in (segments, is_around)
    )
    islands, seas = (ndimage.label(each)[1] for each in (~is_around, is_around))
    return bool(shores > SHORE * outlines and islands > 2 * seas)


def _has_objects_on_0(label_map: LabelMap) -> bool:
    """A mask has, and so has a map whose ids are mostly in one piece each, amid id 0."""
    runs, count = label_map.runs, label_map.foreground.size
    if count < 2 or label_map.kind == "instances":
        return True
    if label_map.areas[label_map.ids == 0].sum() < label_map.areas[label_map.foreground].max():
        return False  # 0 is only what was left between the regions of a scene
    pieces = connected_components(runs).labels[(label_map.ids != 0)[runs.labels]]
    return has_background(label_map) and np.unique(pieces).size < 1.5 * count


def picked_labels(labels: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """The label at the centre of each new pixel. Any leading axes stay."""
    y, x = (
        (np.arange(new) * 2 + 1) * old // (2 * new)
        for old, new in zip(labels.shape[-2:], shape, strict=False)
    )
    return labels[..., y[:, None], x]
