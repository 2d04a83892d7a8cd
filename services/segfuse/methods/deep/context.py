"""What the backbone's patch features tell the edge network and the merge model."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from segfuse._runtime.threads import ALONE, Threads
from segfuse.core.arrays import Bytes, Floats
from segfuse.methods.nn.edge_network import EdgePrediction, predict_edges
from segfuse.methods.nn.layers import Layers

DEPTHS = (4, 8, 12)  # of the blocks after which features are taken
COMPONENTS = 48  # kept of each depth's features
PATCH_SIDE = 14  # pixels
FEWEST_PATCHES = 500  # a small image is enlarged to so many
NEIGHBOURS = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]


def patch_grid(height: int, width: int) -> tuple[int, int]:
    """Rows and columns. A sliver has one row of patches, stretched so that they stay few."""
    count = max(FEWEST_PATCHES, height * width / PATCH_SIDE**2)
    rows, columns = math.sqrt(count * height / width), math.sqrt(count * width / height)
    return max(1, round(min(rows, count))), max(1, round(min(columns, count)))


def directions(features: Floats) -> Floats:
    """Each patch's direction from the image's mean, for `[depth, row, column, feature]`."""
    centred = features - features.mean(axis=(1, 2), keepdims=True)
    centred /= np.sqrt(np.vecdot(centred, centred))[..., None] + np.float32(1e-6)
    return centred


def summaries(features: Floats, layers: Layers) -> list[Floats]:
    """At each depth, a patch's principal components, then its distances from its neighbours."""
    found = []
    for depth, patches in zip(DEPTHS, directions(features), strict=True):
        rows, columns = patches.shape[:2]
        around = np.pad(patches, ((1, 1), (1, 1), (0, 0)), mode="edge")
        cosines = [np.vecdot(around[y:, x:][:rows, :columns], patches) for y, x in NEIGHBOURS]
        distances = np.sqrt(np.maximum(2 - 2 * np.dstack(cosines), 0))
        found.append(np.dstack([layers[f"components.{depth}"](patches, rectify=False), distances]))
    return found


def context_of(summarised: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
    """The summaries side by side, at an eighth of the image's size."""
    size = -(-shape[1] // 8), -(-shape[0] // 8)
    return np.dstack([np.asarray(cv2.resize(each, size), np.float32) for each in summarised])


def predict_edges_with(
    summarised: Sequence[Floats], rgb: Bytes, layers: Layers, threads: Threads = ALONE
) -> EdgePrediction:
    context = context_of(summarised, rgb.shape)
    views = (each[..., :COMPONENTS].copy() for each in np.dsplit(context, len(summarised)))
    return predict_edges(rgb, layers, context, threads)._replace(backbone=tuple(views))
