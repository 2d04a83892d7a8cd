"""From a teacher's overlapping masks to label maps, as annotators of more or less patience draw."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from segfuse.core.arrays import Ints
from segfuse.core.components import connected_components
from segfuse.core.runs import Runs

ANNOTATORS = (0.01, 1), (0.005, 0.08), (0.003, 0.03), (0.0015, 0.008), (0.0005, 0.002)
"""The shares of the photo from which each draws a thing, and from which a part of a thing."""
THIN = 4  # pixels from a mask, within which a gap is no thing of its own
INSIDE = 0.85  # the share of a part that lies in its thing


def annotations(masks: NDArray[np.bool_]) -> list[Ints]:
    flat = masks.reshape(len(masks), math.prod(masks.shape[1:])).astype(np.float32)
    shared = flat @ flat.T
    areas = shared.diagonal()
    is_part = ((shared > INSIDE * areas[:, None]) & (areas > areas[:, None])).any(axis=1)
    shares = areas / flat.shape[1]
    return [
        _flattened(masks[shares > np.where(is_part, part, thing)], thing)
        for thing, part in ANNOTATORS
    ]


def _flattened(masks: NDArray[np.bool_], least_share: float) -> Ints:
    """Small masks lie on large ones. Slivers and thin gaps go to the nearest region."""
    labels = np.zeros(masks.shape[1:], np.int32)
    for label, mask in enumerate(sorted(masks, key=np.count_nonzero, reverse=True), 1):
        labels[mask] = label
    regions = connected_components(Runs.encode(labels + 1)).decode()
    is_border = ndimage.morphological_gradient(regions, 3) > 0
    depth = ndimage.distance_transform_edt(~is_border)
    count = regions.max() + 1
    deepest = ndimage.maximum(depth, regions, range(count))
    is_kept = (np.bincount(regions.ravel()) > least_share * regions.size / 2) & (deepest >= 2)
    is_gap = labels == 0
    is_thin = is_gap & ~ndimage.binary_opening(is_gap, iterations=THIN, border_value=1)
    lost = ~is_kept[regions] | is_thin
    if lost.all():
        return np.ones_like(labels)
    nearest = ndimage.distance_transform_edt(lost, return_distances=False, return_indices=True)
    return connected_components(Runs.encode(regions[*nearest]), 20).decode()
