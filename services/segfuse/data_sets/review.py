"""What a reviewer sees of one fused image, and the decisions that they take on it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from segfuse.core.masks import Mask
from segfuse.core.runs import Runs
from segfuse.data_sets.records import FusedImage, FusedObject, Vote
from segfuse.data_sets.task import Versions
from segfuse.errors import InputError
from segfuse.io import rle
from segfuse.io.annotations import Annotation, Shape
from segfuse.io.layer import Layer
from segfuse.io.outlines import outlines

VOTE_FIELDS = "rater", "index", "class", "iou", "area"

Decisions = Mapping[tuple[str, int], str]
"""For an image's name and an object's number, the rater whose version is taken."""


def image_called(images: Mapping[str, FusedImage], name: str) -> FusedImage:
    if name not in images:
        raise InputError(f"there is no image called {name!r}")
    return images[name]


def settle(images: Mapping[str, FusedImage], image: str, number: int, rater: str) -> Decisions:
    """The decisions that follow from taking a rater's version of one object."""
    found = image_called(images, image)
    if number not in range(len(found.objects)):
        raise InputError(f"there is no object {number} in {image}, which has {len(found.objects)}")
    if rater not in found.raters:
        raise InputError(f"{rater!r} did not have {image}: take one of {found.raters}")
    return {(image, each): rater for each in found.family(number)}


def shape_of(each: FusedObject, drawn: Sequence[Annotation]) -> Shape | Mask:
    """`drawn` has the annotation of each of its votes."""
    if isinstance(each.shape, int):
        return drawn[each.shape].shape
    return Mask(drawn[0].shape.height, drawn[0].shape.width, rle.decompress(each.shape))


def report_of(
    summary: Mapping[str, Any], images: Iterable[FusedImage], decisions: Decisions
) -> dict[str, Any]:
    return {**summary, "images": [_entry(each, decisions) for each in images if not each.error]}


def _entry(image: FusedImage, decisions: Decisions) -> dict[str, Any]:
    objects = [
        {
            "class": each.name,
            "score": each.score,
            "kept": each.is_kept,
            "box": list(each.box),
            "disagreement": each.disagreement,
            "disputes": list(each.disputes),
            "parts": list(each.parts),
            "wholes": list(each.wholes),
            "votes": [
                {"rater": v.rater, "index": v.index, "class": v.name, "iou": v.iou, "area": v.area}
                for v in each.votes
            ],
            "taken": decisions.get((image.name, number)),
        }
        for number, each in enumerate(image.objects)
    ]
    return {"image": image.name, "raters": list(image.raters), "objects": objects}


def image_of(listed: Mapping[str, Any]) -> FusedImage:
    """From its entry in the report, and so without the shapes."""
    objects = (
        FusedObject(
            each["class"],
            each["score"],
            each["kept"],
            tuple(each["box"]),
            tuple(Vote(*map(vote.get, VOTE_FIELDS)) for vote in each["votes"]),
            each["disagreement"],
            tuple(each["disputes"]),
            tuple(each["parts"]),
            tuple(each["wholes"]),
        )
        for each in listed["objects"]
    )
    return FusedImage(listed["image"], tuple(listed["raters"]), tuple(objects))


def outlined(image: FusedImage, versions: Versions, decisions: Decisions) -> dict[str, Any]:
    """Its entry in the report, with all that it takes to draw it."""
    shown, size = _entry(image, decisions), next(iter(versions.values()))
    for number, (each, listed) in enumerate(zip(image.objects, shown["objects"], strict=True)):
        drawn = [versions[vote.rater].objects[vote.index] for vote in each.votes]
        listed |= {"family": image.family(number), "outline": _rings(shape_of(each, drawn))}
        for vote, annotation in zip(listed["votes"], drawn, strict=True):
            vote["outline"] = _rings(annotation.shape)
    return {"width": size.width, "height": size.height, "error": image.error} | shown


def _rings(shape: Shape | Mask) -> list[list[float]]:
    """Polygons as they were drawn, and pixels along their sides. Each is x, y, x, y and so on."""
    if isinstance(shape, Shape) and not shape.bitmaps:
        return [each.round(2).ravel().tolist() for each in shape.polygons]
    layer = _transposed(shape if isinstance(shape, Mask) else shape.rasterise())
    return [
        ring[:-1, ::-1].ravel().tolist()
        for polygons in outlines(layer)
        for ring in np.split(polygons.points, polygons.offsets[0][1:-1])
    ]


def _transposed(mask: Mask) -> Layer:
    """A mask's runs go down the columns. Tracing those costs no more than the outline is long."""
    places, uses = np.unique(mask.spans, return_counts=True)
    changes = places[uses == 1]
    bounds = np.union1d(changes, np.arange(mask.width + 1) * mask.height).astype(np.int32)
    is_inside = changes.searchsorted(bounds[:-1], "right") % 2
    runs, ids = Runs.of((mask.width, mask.height), bounds, is_inside), np.arange(2)
    return Layer(mask.width, mask.height, ids, ids[1:], lambda: iter([(0, runs)]), None)
