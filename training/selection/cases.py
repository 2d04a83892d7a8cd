"""Pictures that are ready for prompts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import segfuse
from segfuse.core import Runs
from segfuse.core.arrays import Doubles
from segfuse.methods import MethodName, Model
from segfuse.methods.selection.preparation import REGIONS
from segfuse.methods.selection.superpixels import Superpixels
from training.drawings import assorted
from training.selection.collages import collage
from training.selection.objects import Photo, find_objects

DRAWINGS = 0.06  # the share of the pictures that are drawn


class Case(NamedTuple):
    leaves: Runs
    superpixels: Superpixels
    """No picture is larger than the working size, so these two share a grid."""
    objects: list[Runs]
    weights: Doubles


def cases(
    photos: Sequence[Photo], model: Model, method: MethodName, count: int, seed: int
) -> Iterator[Case]:
    random = np.random.default_rng(seed)
    drawings = assorted(round(DRAWINGS * count / 2) + 1, seed)
    for _ in range(count):
        if random.random() < DRAWINGS:
            photo = find_objects(drawings[random.integers(len(drawings))])
        else:
            photo = collage(photos, random)
        selector = segfuse.segment(photo.rgb, method, model=model, threads=1).selector
        superpixels, total = selector.superpixels, photo.weights.sum()
        if superpixels and superpixels.regions.max() + 1 == REGIONS and total > 0:
            yield Case(selector.leaves, superpixels, photo.objects, photo.weights / total)
