"""What the fusion of one image gives. It is plain data, which points into the inputs."""

from dataclasses import dataclass, field
from typing import Literal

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
    disagreement: float
    disputes: tuple[Dispute, ...]
    parts: tuple[int, ...] = ()
    """The image's objects into which other raters divide it."""
    wholes: tuple[int, ...] = ()
    """Those of which other raters make it a part."""
    shape: int | str = field(default=0, compare=False, repr=False)
    """The vote whose shape it has, or a new mask as COCO's run lengths."""
    polygons: tuple[Doubles, ...] = field(default=(), compare=False, repr=False)
    """Of a new mask, if the result's format takes it so."""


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

    def family(self, number: int) -> list[int]:
        """An object, and all the parts and wholes that a decision on it settles too."""
        family = [number]
        for each in (self.objects[member] for member in family):
            family += [other for other in (*each.parts, *each.wholes) if other not in family]
        return sorted(family)
