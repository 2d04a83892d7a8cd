"""Where a map's pixels lie in the world, and whether two maps lie on one grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Doubles
from segfuse.core.runs import size_text
from segfuse.errors import InputError

GRID_TOLERANCE = 0.05  # of a pixel: files round their coordinates
RAS = "RAS"  # NIfTI's axes: to the patient's right, front and head


@dataclass(frozen=True, eq=False)
class Geometry:
    """The placement of a 2-D or 3-D grid."""

    affine: Doubles
    """The homogeneous matrix from a pixel's index, in the array's order, to its centre."""

    crs: str | None = None
    """The coordinate reference system, where there is one. That of a patient is `RAS`."""

    is_placed: bool = True
    """False if a file gives only the spacing."""

    header: Mapping[str, Any] = field(default_factory=dict)
    """What else a file said of its grid, as JSON values, for a writer of the same format."""

    @classmethod
    def spaced(cls, spacing: Sequence[float]) -> "Geometry":
        """A grid of which only the spacing is known, in the array's order."""
        axes = np.diag(spacing)[::-1]  # the world's x is the array's last axis
        affine = np.eye(len(spacing) + 1)
        affine[:-1, :-1] = axes
        return cls(affine, is_placed=False)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distance between neighbouring pixels along each axis of the array."""
        return tuple(np.linalg.norm(self.affine[:-1, :-1], axis=0).tolist())

    @property
    def is_mapped(self) -> bool:
        """Whether it is a GeoTIFF's, which places a picture on a map."""
        return "geo keys" in self.header

    @property
    def pixel_area(self) -> float:
        """Of one on a map, in the square of the map's unit."""
        (a, b), (c, d) = self.affine[:2, :2].tolist()
        return abs(a * d - b * c)

    def on_map(self, points: NDArray[Any]) -> Doubles:
        """The map coordinates of points (x, y), counted from the first pixel's outer corner."""
        down, across, centre = self.affine[:2].T
        return centre + (points[:, 1:] - 0.5) * down + (points[:, :1] - 0.5) * across

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"affine": self.affine.tolist()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Geometry":
        return cls(**{**fields, "affine": np.array(fields["affine"])})

    def from_pixel(self, *index: int) -> "Geometry":
        """That of a window whose first pixel has this index."""
        affine = self.affine.copy()
        affine[:, -1] = self.affine @ [*index, 1]
        return replace(self, affine=affine)

    def matches(self, other: "Geometry", shape: Sequence[int]) -> bool:
        """Whether both put every pixel of a map of this shape in the same place."""
        if not (self.is_placed and other.is_placed):
            drift = np.abs(np.subtract(self.spacing, other.spacing)) * shape
        elif self.crs == other.crs and self.affine.shape == other.affine.shape:
            drift = np.abs(self.affine - other.affine) @ [*shape, 1]
        else:
            return False
        return bool(drift.max() <= GRID_TOLERANCE * min(self.spacing))

    def __str__(self) -> str:
        if not self.is_placed:
            return f"spacing {np.round(self.spacing, 6).tolist()}"
        *axes, origin = (self.affine[:-1].T.round(6) + 0.0).tolist()
        return f"origin {origin} and steps {axes}" + (f" in {self.crs}" if self.crs else "")


def check_size(name: str, shape: Sequence[int], other: str, other_shape: Sequence[int]) -> None:
    """Raise an `InputError` that names both maps, unless they are of one size."""
    if shape != other_shape:
        raise InputError(
            f"{name} is {size_text(shape)} pixels but {other} is {size_text(other_shape)}: "
            "give maps of one size"
        )
