"""Where a map's pixels lie in the world, and whether two maps lie on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segfuse.core.arrays import Doubles
from segfuse.core.runs import size_text
from segfuse.errors import InputError

GRID_TOLERANCE = 0.01  # of a pixel: files round their coordinates


@dataclass(frozen=True, eq=False)
class Geometry:
    """The placement of a 2-D or 3-D grid."""

    affine: Doubles
    """The homogeneous matrix from a pixel's index, in the array's order, to its centre."""

    crs: str | None = None
    """The coordinate reference system, where there is one."""

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distance between neighbouring pixels along each axis of the array."""
        return tuple(np.linalg.norm(self.affine[:-1, :-1], axis=0).tolist())

    def matches(self, other: "Geometry", shape: Sequence[int]) -> bool:
        """Whether both put every pixel of a map of this shape in the same place."""
        drift = np.abs(self.affine - other.affine) @ [*shape, 1]
        return self.crs == other.crs and drift.max() <= GRID_TOLERANCE * min(self.spacing)

    def __str__(self) -> str:
        axes, origin = self.affine[:-1, :-1].T.tolist(), self.affine[:-1, -1].tolist()
        return f"origin {origin} and steps {axes}" + (f" in {self.crs}" if self.crs else "")


def check_size(name: str, shape: Sequence[int], other: str, other_shape: Sequence[int]) -> None:
    """Raise an `InputError` that names both maps, unless they are of one size."""
    if shape != other_shape:
        raise InputError(
            f"{name} is {size_text(shape)} pixels but {other} is {size_text(other_shape)}: "
            "give maps of one size"
        )
