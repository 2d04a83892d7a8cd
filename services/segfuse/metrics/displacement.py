"""The boundary displacement error (Freixenet et al. 2002).

Boundaries are drawn as in Yang and Wright's toolbox, from which the published figures come.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Floats, Labels


class Outline(NamedTuple):
    """The pixels on both sides of a map's boundaries, and every pixel's distance to them."""

    mask: Bools
    distance: Floats

    @classmethod
    def of(cls, labels: Labels, valid: Bools | None = None) -> "Outline":
        """A pixel stands in for a neighbour that is beyond the frame, or not valid."""
        around = _neighbours(np.pad(labels, 1, mode="edge"))
        if valid is None:
            valid = np.ones(labels.shape, bool)
        else:
            exist = _neighbours(np.pad(valid, 1))
            around = [np.where(*each, labels) for each in zip(exist, around, strict=True)]
        above, below, left, right = around
        mask = ((above != below) | (left != right)) & valid
        if not mask.any():  # one region, whose outline is the frame
            mask = valid & ~np.all(_neighbours(np.pad(valid, 1)), axis=0)
        distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return cls(mask, np.asarray(distance, np.float32))


def displacement_error(first: Outline, second: Outline) -> float:
    """The mean distance from each outline to the other, averaged over the two directions."""
    return (_mean(second.distance[first.mask]) + _mean(first.distance[second.mask])) / 2


def _mean(distances: Floats) -> float:
    """OpenCV's last bit varies from one run to another, but a distance's square is whole."""
    return float(np.sqrt(np.square(distances, dtype=np.float64).round()).mean())


def _neighbours(padded: NDArray[Any]) -> list[NDArray[Any]]:
    """Each pixel's upper, lower, left and right one."""
    return [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
