"""What the edge network is asked: where the boundaries are, and which pixels belong together."""

from typing import Generic, NamedTuple, TypeVar

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from segfuse.core.label_map import VOID
from segfuse.methods.nn.convolution import floating_point
from segfuse.methods.nn.edge_network import network_input
from segfuse.training.augmentation import Random, recoloured
from segfuse.training.crowding import contacts
from segfuse.training.examples import BACKGROUND, Example

SIDE = 208
POINTS = 256  # in each crop, all pairs of which teach the embedding
ANNOTATORS = 6  # who are asked about those pairs
PAIR_REACH = 48  # pixels over which a pair's weight falls to 1/e: merges compare neighbours
BOUNDARY_WEIGHT = 4.0
PAIR_WEIGHT = 0.3

Array = TypeVar("Array", NDArray[np.generic], Tensor)


class Lesson(NamedTuple, Generic[Array]):
    """One crop and the answers for it, or a batch of them. Small types are quick to send."""

    image: Array
    boundary: Array
    """Out of 255, how many annotators have a boundary beside each pixel."""
    weights: Array
    """Of each pixel, in thirds: 0 unless some annotator labelled it and its surroundings."""
    points: Array
    """Flat places in the embedding."""
    regions: Array
    """`[annotator, point]`"""
    context: Array
    """What a backbone sees. Empty without one."""


def lesson_of(crop: Example, random: Random) -> Lesson[NDArray[np.generic]]:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    drawn, asked = np.zeros((2, SIDE, SIDE), np.float32)
    for truth in crop.truths:
        is_known = cv2.erode(truth, np.ones((5, 5), np.uint8)) != VOID
        drawn += is_known & (cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, cross) > 0)
        asked += is_known
    boundary = cv2.GaussianBlur(drawn / asked.clip(1), (0, 0), 0.7)
    points = random.choice((SIDE // 4) ** 2, POINTS, replace=False)
    y, x = (4 * place + 1 for place in np.divmod(points, SIDE // 4))
    annotators = np.resize(random.permutation(len(crop.truths)), ANNOTATORS)
    return Lesson(
        floating_point(network_input(recoloured(crop.rgb, random, crop.has_objects))),
        cv2.convertScaleAbs(boundary, alpha=255),
        (asked > 0) * _thirds(crop),
        points,
        crop.truths[annotators[:, None], y, x].astype(np.int32),
        np.empty(0, np.float32),
    )


def _thirds(crop: Example) -> NDArray[np.uint8]:
    """Objects count for more than their background, and most of all where two touch."""
    truth = crop.truths[0]
    if not crop.has_objects:
        return np.full(truth.shape, 3, np.uint8)
    return (2 + 4 * (truth > BACKGROUND) + 10 * contacts(truth)).astype(np.uint8)


def loss(logits: Tensor, embedding: Tensor, batch: Lesson[Tensor]) -> Tensor:
    on_edges = cross_entropy(
        logits.float(),
        batch.boundary / 255,
        batch.weights / 3,
        pos_weight=logits.new_full((), BOUNDARY_WEIGHT, dtype=torch.float32),
    )
    vectors = embedding.permute(0, 2, 3, 1).flatten(1, 2).float()
    vectors = vectors.take_along_dim(batch.points[..., None], 1)
    lengths = vectors.square().sum(2)
    distances = lengths[:, :, None] + lengths[:, None] - 2 * vectors @ vectors.mT

    one, other = batch.regions[..., None], batch.regions[:, :, None]
    is_asked = (one != VOID) & (other != VOID)
    asked = is_asked.sum(1, dtype=torch.uint8)
    together = (is_asked & (one == other)).sum(1, dtype=torch.uint8) / asked.clamp(min=1)
    places = 4.0 * torch.stack([batch.points // (SIDE // 4), batch.points % (SIDE // 4)], 2)
    nearness = torch.exp(torch.cdist(places, places, p=1) / -PAIR_REACH)
    closeness = 3 - 3 * torch.log1p(distances.clamp(min=0))
    on_pairs = cross_entropy(closeness, together, nearness * (asked > 0)) / nearness.mean()
    return on_edges + PAIR_WEIGHT * on_pairs
