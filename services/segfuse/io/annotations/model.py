"""Annotated objects, images and data sets, whatever tool made them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from segfuse.core.limits import Limits
from segfuse.core.masks import Mask
from segfuse.errors import InputError
from segfuse.io.annotations.shapes import Format, Original, Polygon, Shape, record_of
from segfuse.io.source import blaming

Record = dict[str, Any]

UNNAMED = "object"  # the class of a shape that has none
TOO_FEW_POINTS = "polygon of under three points"


@dataclass(frozen=True, slots=True, eq=False)
class Annotation:
    """One object. Objects may overlap."""

    shape: Shape | Mask
    name: str
    """Its class."""
    score: float | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    is_crowd: bool = False

    @property
    def mask(self) -> Mask:
        """Rasterised at each use, so that a data set stays as small as its file."""
        mask = self.shape if isinstance(self.shape, Mask) else self.shape.rasterise()
        return replace(mask, score=self.score, name=self.name)

    @property
    def polygons(self) -> Sequence[Polygon]:
        """Its polygons, if they are all of it."""
        return () if isinstance(self.shape, Mask) or self.shape.bitmaps else self.shape.polygons

    @property
    def corners(self) -> Polygon | None:
        """The top left and the bottom right one, if it was drawn as a box."""
        if isinstance(self.shape, Mask) or not self.shape.is_box:
            return None
        return np.sort(self.shape.polygons[0], axis=0)[[0, -1]]

    @property
    def area(self) -> float | None:
        """The area that a COCO file states, by which COCO's scores tell small from large."""
        return (self.record("coco") or {}).get("area")

    def record(self, format: Format) -> Any:
        """Its shape as a file of this format had it, or None."""
        return None if isinstance(self.shape, Mask) else record_of(self.shape.original, format)


@dataclass(frozen=True, slots=True, eq=False)
class AnnotatedImage:
    """One rater's objects in one image, in the file's order; perhaps none."""

    name: str
    height: int
    width: int
    objects: Sequence[Annotation] = ()
    id: int | str | None = None
    has_size: bool = True
    """If not, the file does not give the size, and the one here is a stand-in."""
    original: Original | None = None


class Category(NamedTuple):
    """What a file says of a class besides its name. A class with no name is called by its id."""

    id: int | None = None
    original: Original | None = None


@dataclass(frozen=True, eq=False)
class DataSet:
    """One rater's annotations. An image that the rater never had is not among the images."""

    rater: str
    format: Format
    images: Mapping[str, AnnotatedImage]
    classes: Mapping[str, Category]
    skipped: Counter[str] = field(default_factory=Counter)
    """How many of each kind of thing the file has that cannot be fused."""
    original: Original | None = None
    has_polygons: bool = True
    """Whether a new mask is written as polygons, in a format that takes pixels too."""
    folder: str | None = None
    """The input in which it is one of several files that share images, if it is."""


def data_set_of(
    format: Format,
    images: Iterable[AnnotatedImage],
    classes: Mapping[str, Category],
    skipped: Counter[str],
    original: Original | None = None,
    rater: str = "",
) -> DataSet:
    """The data set of these images. It has the classes given, and any others that they use."""
    by_name: dict[str, AnnotatedImage] = {}
    for image in images:
        if by_name.setdefault(image.name, image) is not image:
            raise InputError(f"two images are called {image.name!r}: give each its own name")
    objects = [each for image in by_name.values() for each in image.objects]
    undeclared = sorted({each.name for each in objects} - classes.keys())
    classes = {**classes, **dict.fromkeys(undeclared, Category())}
    drawn = [bool(each.polygons) for each in objects if not each.is_crowd]
    has_polygons = 2 * sum(drawn) >= len(drawn)
    return DataSet(rater, format, by_name, classes, skipped, original, has_polygons)


def with_unreadable(data_set: DataSet, errors: Mapping[str, InputError]) -> DataSet:
    """With images whose own files are bad. Each fails when it is worked on, and the rest go on."""
    if errors and not data_set.images:
        raise next(iter(errors.values()))
    images, class_name = dict(data_set.images), next(iter(data_set.classes), UNNAMED)
    for name, error in errors.items():
        objects = [Annotation(failing(type(error), str(error)), class_name)]
        images[name] = AnnotatedImage(name, 1, 1, objects, has_size=False)
    return replace(data_set, images=images)


def failing(kind: type[InputError], message: str) -> Shape:
    """A shape that raises when it is rasterised."""
    return Shape(1, 1, (), [partial(_fail, kind, message)])


def _fail(kind: type[InputError], message: str) -> Mask:
    raise kind(message)


def numbered(ids: Sequence[Any], first: int = 1) -> list[Any]:
    """The same ids, with new ones in place of None and of any that has come before."""
    free = max((id_ + 1 for id_ in ids if isinstance(id_, int)), default=first)
    kept: dict[Any, None] = {}
    for id_ in ids:
        if id_ is None or id_ in kept:
            id_, free = free, free + 1
        kept[id_] = None
    return list(kept)


def group_ids(objects: Sequence[Annotation], own: Sequence[int | None]) -> list[int | None]:
    """For formats in which shapes of one class and group are one object: a group for each."""
    free = 1 + max((id_ for id_ in own if id_ is not None), default=0)
    groups, taken = [], set()
    for each, id_ in zip(objects, own, strict=True):
        if (id_ is None and len(each.polygons) > 1) or (each.name, id_) in taken:
            id_, free = free, free + 1
        if id_ is not None:
            taken.add((each.name, id_))
        groups.append(id_)
    return groups


def as_size(height: Any, width: Any, limits: Limits) -> tuple[int, int]:
    try:
        size = float(height), float(width)
    except (TypeError, ValueError):
        size = 0, 0
    if not all(side >= 1 and side % 1 == 0 for side in size):
        raise InputError(f"its size, {width!r} x {height!r}, is not two whole numbers above 0")
    limits.check_shape((int(size[0]), int(size[1])))
    return int(size[0]), int(size[1])


def size_cure(format: Format) -> str:
    """What to do about an image whose size is unknown."""
    if format == "yolo":
        return "put the image beside its text, or in `images` beside `labels`"
    return "give its height and width under `images`"


def as_score(score: Any) -> float | None:
    if score is not None and not (isinstance(score, int | float) and math.isfinite(score)):
        raise InputError("its score is not a number")
    return score


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Any fault in this part of a file becomes an `InputError` that says which part it is."""
    with blaming(what):
        try:
            yield
        except KeyError as error:
            raise InputError(f"it has no {error}") from None
