"""Chunks and their results as bytes, for another process or a later day.

Each image is one line of JSON, so that it can be read by itself. It is not pydantic's JSON, which
refuses a file name that is not Unicode.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from segfuse.core.arrays import Doubles
from segfuse.core.masks import Mask
from segfuse.data_sets.records import FusedImage, FusedObject, Vote
from segfuse.data_sets.task import Chunk, Reliability, Rules, Versions
from segfuse.errors import InputError
from segfuse.io import rle
from segfuse.io.annotations import AnnotatedImage, Annotation, DataSet, Shape
from segfuse.io.annotations.model import failing


def encode_images(images: Sequence[FusedImage]) -> bytes:
    return _lines(images)


def decode_images(content: bytes, places: slice = slice(None)) -> list[FusedImage]:
    return [_fused_image(*json.loads(line)) for line in content.splitlines()[places]]


def encode_chunk(chunk: Chunk) -> bytes:
    """All that fusing and reviewing it needs. The files' own records are left out."""
    target = chunk.rules.target
    images = (
        [name, {rater: _plain_image(image) for rater, image in versions.items()}]
        for name, versions in chunk.images
    )
    return _lines([[*chunk.rules[:-1], target.format, target.has_polygons], *images])


def decode_chunk(content: bytes, places: slice = slice(None)) -> Chunk:
    first, *lines = content.splitlines()
    options, weights, trust, has_scores, models, quorum, format, has_polygons = json.loads(first)
    reliability = {rater: Reliability(*each) for rater, each in trust.items()}
    target = DataSet("", format, {}, {}, has_polygons=has_polygons)
    images = [(name, _versions(each)) for name, each in map(json.loads, lines[places])]
    return Chunk(images, Rules(options, weights, reliability, has_scores, models, quorum, target))


def _lines(values: Iterable[Any]) -> bytes:
    encoder = json.JSONEncoder(default=_plain, separators=(",", ":"), check_circular=False)
    return "\n".join(map(encoder.encode, values)).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # a polygon: exact, and many times quicker than in decimals
        return b64encode(value.astype("<f8", copy=False).tobytes()).decode()
    return [getattr(value, name) for name in value.__slots__]


def _polygons(texts: Iterable[str]) -> tuple[Doubles, ...]:
    return tuple(np.frombuffer(bytearray(b64decode(each)), "<f8").reshape(-1, 2) for each in texts)


def _fused_image(
    name: str, raters: list[str], objects: list[Any], coverage: Any, error: str | None
) -> FusedImage:
    fused = tuple(map(_fused_object, objects))
    return FusedImage(name, tuple(raters), fused, tuple(coverage), error)


def _fused_object(values: list[Any]) -> FusedObject:
    name, score, is_kept, box, votes, disagreement, disputes, parts, wholes, shape, traced = values
    found = name, score, is_kept, tuple(box), tuple(Vote(*each) for each in votes), disagreement
    return FusedObject(
        *found, tuple(disputes), tuple(parts), tuple(wholes), shape, _polygons(traced)
    )


def _plain_image(image: AnnotatedImage) -> list[Any]:
    objects = [[_plain_shape(each), each.name, each.score, each.is_crowd] for each in image.objects]
    return [image.name, image.height, image.width, image.has_size, objects]


def _plain_shape(each: Annotation) -> Any:
    """Its polygons, or its pixels as COCO's text, or why they cannot be read."""
    try:
        return list(each.polygons) or rle.compress(each.mask.counts)
    except InputError as error:
        return {"error": str(error)}


def _versions(plain: dict[str, Any]) -> Versions:
    return {rater: _image(*each) for rater, each in plain.items()}


def _image(name: str, height: int, width: int, has_size: bool, listed: Any) -> AnnotatedImage:
    objects = [
        Annotation(_shape(shape, height, width), class_name, score, is_crowd=is_crowd)
        for shape, class_name, score, is_crowd in listed
    ]
    return AnnotatedImage(name, height, width, objects, has_size=has_size)


def _shape(plain: Any, height: int, width: int) -> Shape | Mask:
    if isinstance(plain, dict):
        return failing(InputError, plain["error"])
    if isinstance(plain, str):
        return Mask(height, width, rle.decompress(plain))
    return Shape(height, width, _polygons(plain))
