"""The boundary displacement error (Freixenet et al. 2002).

Boundaries are drawn as in Yang and Wright's toolbox, from which the published figures come.
"""

from typing import NamedTuple

import cv2
import numpy as np

from segfuse.core.arrays import Bools, Floats, Labels


class Outline(NamedTuple):
    """The pixels on both sides of a map's boundaries, and every pixel's distance to them."""

    mask: Bools
    distance: Floats

    @classmethod
    def of(cls, labels: Labels) -> "Outline":
        padded = np.pad(labels, 1, mode="edge")
        mask = (padded[2:, 1:-1] != padded[:-2, 1:-1]) | (padded[1:-1, 2:] != padded[1:-1, :-2])
        if not mask.any():  # one region, whose outline is the frame
            mask[[0, -1], :] = mask[:, [0, -1]] = True
        distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return cls(mask, np.asarray(distance, np.float32))


def displacement_error(first: Outline, second: Outline) -> float:
    """The mean distance from each outline to the other, averaged over the two directions."""
    there = second.distance[first.mask].mean(dtype=np.float64)
    back = first.distance[second.mask].mean(dtype=np.float64)
    return float(there + back) / 2
