"""What the fusion of one image gives. It is plain data, which points into the inputs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from segfuse.core.arrays import Doubles

Dispute = Literal["presence", "class", "split", "merge", "outline"]


@dataclass(frozen=True, slots=True)
class Vote:
    """One rater's drawing of an object."""

    rater: str
    index: int
    """Among that rater's objects on the image."""
    name: str
    """The class that the rater gave it."""
    iou: float
    """With the fused mask."""
    area: int


@dataclass(frozen=True, slots=True)
class FusedObject:
    """Something that at least one rater drew."""

    name: str
    score: float | None
    is_kept: bool
    box: tuple[int, int, int, int]
    votes: tuple[Vote, ...]
    source: int | None
    """The vote whose shape it has, unless it has a new `outline`."""
    outline: str | tuple[Doubles, ...] | None = field(compare=False, repr=False)
    """COCO's run lengths as text, or polygons."""
    disagreement: float
    disputes: tuple[Dispute, ...]
    parts: tuple[int, ...] = ()
    """The image's objects into which other raters divide it."""
    wholes: tuple[int, ...] = ()
    """Those of which other raters make it a part."""


@dataclass(frozen=True, slots=True)
class FusedImage:
    """One image's objects, whether they were kept or not."""

    name: str
    raters: tuple[str, ...]
    """Those who had the image."""
    objects: tuple[FusedObject, ...] = ()
    coverage: tuple[int, int, int] = (0, 0, 0)
    """Its pixels; the sum of the areas that each rater covers; and that of each pair of raters."""
    error: str | None = None

    @property
    def disagreement(self) -> float:
        """The mean over its objects."""
        return sum(each.disagreement for each in self.objects) / max(len(self.objects), 1)


def encode_images(images: Sequence[FusedImage]) -> bytes:
    """As JSON. Not pydantic's, which refuses a file name that is not Unicode."""
    return json.dumps(images, default=_plain, separators=(",", ":")).encode()


def decode_images(content: bytes) -> list[FusedImage]:
    return list(json.loads(content, object_hook=_record))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    return {name: getattr(value, name) for name in value.__slots__}


def _record(values: dict[str, Any]) -> Vote | FusedObject | FusedImage:
    values = {name: tuple(each) if type(each) is list else each for name, each in values.items()}
    if isinstance(polygons := values.get("outline"), tuple):
        values["outline"] = tuple(np.array(each, float).reshape(-1, 2) for each in polygons)
    return (Vote if "rater" in values else FusedObject if "votes" in values else FusedImage)(
        **values
    )
