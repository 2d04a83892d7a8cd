"""More objects that touch: most errors are there, and a few images show too few of them.

This is copy-paste (Ghiasi et al. 2021) within one image: some objects get a twin beside them.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Floats
from segfuse.training.examples import BACKGROUND, MOST_REGIONS, Example

CROWDED = 0.6  # the share of the examples that get twins
TWINNED = 0.3  # and of their objects
MOST_OVERLAP = 0.4  # of a twin with the other objects
SHIFTS = 0.7, 1.13  # times the root of the usual area: up to a disc's diameter
BLENDS = 1.5, 5  # pixels over which a twin fades in


def contacts(truth: NDArray[np.uint16]) -> Bools:
    """The pixels that are within two of two objects."""
    near = np.ones((5, 5), np.uint8)
    least = cv2.erode(np.where(truth > BACKGROUND, truth, MOST_REGIONS), near)
    return np.asarray(least < cv2.dilate(truth, near))


def crowded(example: Example, random: np.random.Generator) -> Example:
    """Only where one annotator has told touching objects apart, which a plain mask does not."""
    truth, *others = example.truths
    if not example.has_objects or others or random.random() > CROWDED or not contacts(truth).any():
        return example
    areas = np.bincount(truth.ravel())
    areas[: BACKGROUND + 1] = 0
    length = np.sqrt(np.median(areas[areas > 0])) * random.uniform(*SHIFTS)
    step = length * np.exp(2j * np.pi * random.random())
    shift = np.array([[1, 0, round(step.real)], [0, 1, round(step.imag)]], float)
    size = truth.shape[::-1]
    twins = np.asarray(cv2.warpAffine(truth, shift, size, flags=cv2.INTER_NEAREST), np.int32)
    rgb = cv2.warpAffine(example.rgb, shift, size, borderMode=cv2.BORDER_REFLECT)

    is_taken = truth != BACKGROUND
    overlaps = np.bincount(twins.ravel(), is_taken.ravel(), areas.size)
    is_twin = ((random.random(areas.size) < TWINNED) & (overlaps < MOST_OVERLAP * areas))[twins]
    if not is_twin.any():
        return example
    # Each pixel goes to the one that it lies deeper in, so no dark rim gives the contact away.
    depth = _depth(is_twin)
    lead = depth - _depth(is_taken)
    share = (0.5 + np.minimum(lead, depth + 3) / random.uniform(*BLENDS)).clip(0, 1)
    numbers = np.minimum(twins + areas.size, MOST_REGIONS)
    return example._replace(
        rgb=np.asarray(cv2.blendLinear(rgb, example.rgb, share, 1 - share), np.uint8),
        truths=np.where(is_twin & (lead > 0), numbers, truth)[None].astype(np.uint16),
    )


def _depth(mask: Bools) -> Floats:
    """The distance from its outline, which is negative outside."""
    inner, outer = (cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 3) for m in (mask, ~mask))
    return np.asarray(inner - outer, np.float32)
