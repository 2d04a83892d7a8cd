"""Made-up pictures of the kinds that Berkeley's set lacks, whose true regions are known."""

import math

import cv2
import numpy as np

from segfuse.core.arrays import Bytes
from segfuse.training.examples import BACKGROUND, Example

WEIGHT = 0.08


def drawing(height: int, width: int, random: np.random.Generator) -> Example:
    """Flat shapes over each other, perhaps blurred or noisy."""
    count = int(math.exp(random.uniform(0, 3.7)))
    labels = np.zeros((height, width), np.uint8)
    for label in range(1, count + 1):
        centre = random.uniform(0, [width, height])
        reach = 5 + random.uniform(0.03, 0.5, 2) * min(height, width) / count**0.4
        if (kind := random.integers(3)) == 0:
            corners = centre + reach * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        else:
            turns = np.sort(random.uniform(0, 2 * np.pi, 5 if kind == 1 else 200))
            corners = centre + reach * np.column_stack([np.cos(turns), np.sin(turns)])
        cv2.fillPoly(labels, [corners.astype(np.int32)], (label,))
    spread = random.choice([0.25, 0.5, 1])
    palette = spread * random.uniform(0, 255, (count + 1, 3)) + (1 - spread) * random.uniform(
        0, 255
    )
    shown = cv2.GaussianBlur(palette[labels], (0, 0), random.choice([0.1, 0.1, 0.6, 1.2]))
    shown += random.normal(0, random.choice([0, 0, 3, 10]), shown.shape)
    return _example(shown.clip(0, 255).astype(np.uint8), labels)


def micrograph(height: int, width: int, random: np.random.Generator) -> Example:
    """Many soft blobs of uneven brightness on a plain, noisy ground."""
    labels, radius = np.zeros((height, width), np.uint8), random.uniform(6, 18)
    count = min(250, int(random.uniform(0.05, 0.35) * height * width / (math.pi * radius**2)) + 1)
    for label in range(1, count + 1):
        centre, axes = random.uniform(0, [width, height]), radius * random.uniform(1.4, 2.6, 2)
        cv2.ellipse(labels, (centre.tolist(), axes.tolist(), random.uniform(0, 180)), (label,), -1)
    mottle = cv2.GaussianBlur(random.normal(0, random.uniform(0, 1.2), labels.shape), (0, 0), 2)
    glow = np.r_[0, random.uniform(0.15, 1, count)][labels] * (1 + mottle)
    tint = random.uniform(90, 230) * (random.uniform(0.1, 1, 3) if random.random() < 0.4 else 1)
    shown = cv2.GaussianBlur(glow, (0, 0), random.uniform(0.7, 2))[..., None] * tint * np.ones(3)
    shown += random.uniform(5, 35) + random.normal(0, random.uniform(1, 7), (height, width, 1))
    shown = shown.clip(0, 255).astype(np.uint8)
    return _example(255 - shown if random.random() < 0.25 else shown, labels)


def diagram(height: int, width: int, random: np.random.Generator) -> Example:
    """Pale panels and outlined shapes with a little writing, often reduced, as on a screen."""
    zoom = int(random.choice([1, 2, 3]))
    size = zoom * np.array([width, height])
    ground = random.choice([255, 245, 30]) * np.ones(3)
    shown, labels = np.full((*size[::-1], 3), ground, np.uint8), np.zeros(size[::-1], np.uint8)
    for label in range(1, random.integers(3, 12)):
        centre, reach = random.uniform(0, size), 8 * zoom + size * random.uniform(0.02, 0.3, 2)
        outline = centre + reach * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        if random.random() < 0.25:
            turns = np.linspace(0, 2 * np.pi, 100)
            outline = centre + reach.min() * np.column_stack([np.cos(turns), np.sin(turns)])
        corners, stroke = [outline.astype(np.int32)], int(random.choice([0, 1, 1, 2])) * zoom
        ink = ground + random.choice([0.3, 1]) * (255 - 2 * ground)
        fill = ground + random.choice([0.1, 0.25, 1]) * (random.uniform(0, 255, 3) - ground)
        cv2.fillPoly(labels, corners, (label,))
        cv2.fillPoly(
            shown, corners, (ground if stroke and random.random() < 0.5 else fill).tolist()
        )
        if stroke:
            cv2.polylines(labels, corners, True, (label,), stroke)
            cv2.polylines(shown, corners, True, ink.tolist(), stroke)
        words = "".join(random.choice(list("abcdefghiklmnoprstu  "), random.integers(12)))
        start = (centre - [reach.min() / 2, 0]).astype(int).tolist()
        cv2.putText(shown, words, start, cv2.FONT_HERSHEY_SIMPLEX, 0.3 * zoom, ink.tolist())
    reduced = np.asarray(cv2.resize(shown, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
    return _example(reduced, labels[zoom // 2 :: zoom, zoom // 2 :: zoom])


def backdrop(height: int, width: int, random: np.random.Generator) -> Example:
    """A gradient, which is one region however far its ends differ, behind a few discs or none."""
    y, x = np.indices((height, width)) / max(height, width) - random.random((2, 1, 1))
    angle = random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
    ramp = np.hypot(y, x) if random.random() < 0.3 else x * np.cos(angle) + y * np.sin(angle)
    ramp = (ramp - ramp.min()) / np.ptp(ramp)
    first, last = random.uniform(0, 255, (2, random.choice([1, 3]))) * np.ones(3)
    band = random.integers(1, 5)  # as a faint gradient has, once its contrast is raised
    shown = (first + ramp[..., None] * (last - first)) // band * band
    if random.random() < 0.25:  # or as a printer dithers it
        rows, columns = np.indices((height, width, 1))[:2]
        shown = 255.0 * (shown > np.array([[30, 160], [225, 95]])[rows % 2, columns % 2])
    labels = np.zeros((height, width), np.uint8)
    for label in range(1, random.integers(1, 4)):
        centre = random.integers([width, height]).tolist()
        cv2.circle(labels, centre, int(random.integers(8, 40)), (label,), -1)
        shown[labels == label] = random.uniform(0, 255, 3)
    shown += random.normal(0, random.choice([0, 0, 2]), shown.shape)
    return _example(shown.clip(0, 255).astype(np.uint8), labels)


def assorted(count: int, seed: int) -> list[Example]:
    """So many of each kind, in many sizes."""
    random = np.random.default_rng(seed)
    sizes = random.integers(60, 450, (count, 2)).tolist()
    kinds = drawing, micrograph, diagram, backdrop
    return [draw(height, width, random) for draw in kinds for height, width in sizes]


def _example(rgb: Bytes, labels: Bytes) -> Example:
    return Example(rgb, labels[None].astype(np.uint16) + BACKGROUND, weight=WEIGHT)
