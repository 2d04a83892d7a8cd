"""What the models learn from: Berkeley's photos, seen in many ways."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

import segfuse
from segfuse.core.arrays import Bytes, Floats
from segfuse.image import Picture
from segfuse.metrics.benchmark import find_samples


class Example(NamedTuple):
    rgb: Bytes
    truths: Bytes
    """`[annotator, y, x]`"""


def read_split(folder: Path, split: str) -> list[Example]:
    examples = []
    for sample in find_samples(folder, [split]):
        assert sample.image
        truths = np.array(segfuse.read_truths(sample.truth))
        if truths.min() < 0 or truths.max() > 255:
            raise segfuse.InputError(f"{sample.truth}: training takes ids from 0 to 255")
        rgb = Picture.of(segfuse.read_image(sample.image)).rgb
        examples.append(Example(rgb, truths.astype(np.uint8)))
    return examples


def random_view(shape: Sequence[int], side: int, random: np.random.Generator) -> Floats:
    """An affine map from a square crop into an image: scaled, perhaps mirrored, and turned."""
    scale = math.exp(random.uniform(-0.4, 0.4))
    angle = random.uniform(-math.pi, math.pi) if random.random() < 0.3 else random.normal(0, 0.12)
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * [random.choice([-1, 1]), 1]
    linear *= np.exp(random.uniform(-0.12, 0.12, 2))
    size = np.array([shape[1], shape[0]])
    margin = np.minimum(0.4 * scale * side, size / 2)
    centre = random.uniform(margin, size - margin)
    return np.column_stack([linear, centre - linear @ [side / 2, side / 2]]).astype(np.float32)


def warp(image: NDArray[Any], view: Floats, side: int, interpolation: int) -> NDArray[Any]:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, view, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)


def cropped(example: Example, view: Floats, side: int) -> Example:
    truths = [warp(truth, view, side, cv2.INTER_NEAREST) for truth in example.truths]
    return Example(warp(example.rgb, view, side, cv2.INTER_CUBIC), np.array(truths))


def recoloured(rgb: Bytes, random: np.random.Generator) -> Bytes:
    """Another exposure, white balance and saturation; now and then grey, or with swapped hues."""
    saturation = 0 if random.random() < 0.05 else math.exp(random.normal(0, 0.25))
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    mix *= np.exp(random.normal(-0.05, 0.12) + saturation * random.normal(0, 0.05, (3, 1)))
    if random.random() < 0.15:
        mix = random.permutation(mix)
    curve = 255 * np.linspace(0, 1, 256) ** math.exp(random.normal(0, 0.2))
    return np.asarray(cv2.LUT(cv2.transform(rgb, mix), curve.round().astype(np.uint8)), np.uint8)


def varied(photos: Sequence[Example], times: int, seed: int) -> list[Example]:
    """Whole images to merge: each photo so many times, then some thumbnails."""
    random = np.random.default_rng(seed)
    return [
        *photos,
        *(_variant(photo, (0.67, 1.16), random) for _ in range(times - 1) for photo in photos),
        *(_variant(photo, (0.08, 0.5), random) for photo in photos[::3]),
    ]


def _variant(example: Example, scales: tuple[float, float], random: np.random.Generator) -> Example:
    """At another size and in other colours, perhaps mirrored."""
    scale, step = math.exp(random.uniform(*np.log(scales))), random.choice([-1, 1])
    size = round(example.rgb.shape[1] * scale), round(example.rgb.shape[0] * scale)
    smooth = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    rgb = np.asarray(cv2.resize(example.rgb[:, ::step], size, interpolation=smooth), np.uint8)
    truths = [
        cv2.resize(truth[:, ::step], size, interpolation=cv2.INTER_NEAREST_EXACT)
        for truth in example.truths
    ]
    return Example(recoloured(rgb, random), np.array(truths))
