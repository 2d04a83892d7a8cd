"""Seeing each example in many ways."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bytes, Floats
from segfuse.image.pyramid import resized
from segfuse.methods.nn.edge_network import zoom_for
from segfuse.training.crowding import crowded
from segfuse.training.examples import Example, picked_labels

Random = np.random.Generator

SCALES = 0.67, 1.16
THUMBNAIL_SCALES = 0.08, 0.5
THUMBNAILS = 0.1  # the share of variants that are that small


def drawn(examples: Sequence[Example], random: Random) -> Example:
    weights = np.array([each.weight for each in examples])
    return examples[random.choice(weights.size, p=weights / weights.sum())]


def random_crop(example: Example, side: int, random: Random) -> Example:
    view = _random_view(example.rgb.shape, side, random)

    def warp(image: NDArray[Any], interpolation: int) -> NDArray[Any]:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, view, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)

    truths = [warp(truth, cv2.INTER_NEAREST) for truth in example.truths]
    return example._replace(rgb=warp(example.rgb, cv2.INTER_CUBIC), truths=np.array(truths))


def _random_view(shape: Sequence[int], side: int, random: Random) -> Floats:
    """An affine map from a square crop into an image: scaled, perhaps mirrored, and turned."""
    scale = math.exp(random.uniform(-0.4, 0.4)) / zoom_for(shape)
    angle = random.uniform(-math.pi, math.pi) if random.random() < 0.3 else random.normal(0, 0.12)
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * [random.choice([-1, 1]), 1]
    linear *= np.exp(random.uniform(-0.12, 0.12, 2))
    size = np.array([shape[1], shape[0]])
    margin = np.minimum(0.4 * scale * side, size / 2)
    centre = random.uniform(margin, size - margin)
    return np.column_stack([linear, centre - linear @ [side / 2, side / 2]]).astype(np.float32)


def recoloured(rgb: Bytes, random: Random, has_objects: bool = False) -> Bytes:
    """Another exposure, white balance and saturation; now and then grey, or with swapped hues."""
    saturation = 0 if random.random() < 0.05 else math.exp(random.normal(0, 0.25))
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    mix *= np.exp(random.normal(-0.05, 0.12) + saturation * random.normal(0, 0.05, (3, 1)))
    if random.random() < 0.15:
        mix = random.permutation(mix)
    curve = 255 * np.linspace(0, 1, 256) ** math.exp(random.normal(0, 0.2))
    if has_objects:  # a faint object is one all the same; in a photo, it may not be
        middle = curve[round(rgb[::8, ::8].mean())]
        curve = (middle + math.exp(random.normal(-0.1, 0.3)) * (curve - middle)).clip(0, 255)
    return np.asarray(cv2.LUT(cv2.transform(rgb, mix), curve.round().astype(np.uint8)), np.uint8)


def varied(examples: Sequence[Example], count: int, random: Random) -> list[Example]:
    """So many whole images: each example as it is, and after that in variants."""
    plain = [examples[n] for n in random.permutation(len(examples))[:count]]
    return plain + [_variant(drawn(examples, random), random) for _ in range(count - len(plain))]


def _variant(example: Example, random: Random) -> Example:
    """At another size and in other colours, perhaps mirrored and crowded."""
    example = crowded(example, random)
    scales = THUMBNAIL_SCALES if random.random() < THUMBNAILS else SCALES
    scale, step = math.exp(random.uniform(*np.log(scales))), random.choice([-1, 1])
    shape = [math.ceil(side * scale) for side in example.rgb.shape[:2]]
    rgb = recoloured(resized(example.rgb[:, ::step], shape), random, example.has_objects)
    return Example(rgb, picked_labels(example.truths[..., ::step], shape))
