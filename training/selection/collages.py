"""Pictures to select in: the photos seen anew, and with objects from others pasted on them.

The edge network knows the photos as they are, and they are tidier than most that users have.
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core import Runs
from segfuse.core.arrays import Bools, Bytes, Doubles
from segfuse.training.augmentation import recoloured
from training.selection.objects import AREAS, Photo

KEPT = 12  # of a photo's objects, drawn by their weights
PASTED = 0.55  # the share of pictures with pasted objects
TRANSPARENT = 0.03  # and the share with pixels that have no value
Random = np.random.Generator


def collage(photos: Sequence[Photo], random: Random) -> Photo:
    merits = np.sqrt([photo.weights.sum() for photo in photos])
    photo = photos[random.choice(len(photos), p=merits / merits.sum())]
    view, shape = _view(photo.rgb.shape, random)
    rgb = recoloured(_warp(photo.rgb, view, shape, cv2.BORDER_REFLECT), random)
    masks = [_warp_mask(_an_object(photo, random), view, shape) for _ in range(KEPT)]
    weights, areas = [1.0] * KEPT, [mask.sum() for mask in masks]

    for _ in range(random.integers(1, 6) if random.random() < PASTED else 0):
        source = photo if random.random() < 0.2 else photos[int(random.integers(len(photos)))]
        is_shape = random.random() < 0.3
        cut = _polygon(source.rgb.shape, random) if is_shape else _an_object(source, random)
        colours = recoloured(source.rgb, random)
        for _ in range(1 + (random.random() < 0.2)):  # at times twice, like two of a herd
            place = _placement(cut, shape, masks[random.integers(len(masks))], random)
            pasted = _warp_mask(cut, place, shape)
            rgb = _pasted(rgb, _warp(colours, place, shape, cv2.BORDER_REFLECT), pasted, random)
            masks = [*(mask & ~pasted for mask in masks), pasted]
            weights, areas = [*weights, 1.5], [*areas, pasted.sum()]

    rgb = _degraded(rgb, random)
    if random.random() < TRANSPARENT:
        valid = _polygon(shape, random) ^ (random.random() < 0.7) | masks[0] & (
            random.random() < 0.5
        )
        rgb, masks = np.dstack([rgb, valid * np.uint8(255)]), [mask & valid for mask in masks]

    shown = np.array([mask.sum() for mask in masks])
    kept = np.flatnonzero((shown > 0.5 * np.array(areas)) & (shown > AREAS[0] * math.prod(shape)))
    if not kept.size:
        return collage(photos, random)
    objects = [Runs.encode(masks[each].view(np.uint8)) for each in kept]
    return Photo(rgb, objects, np.array(weights)[kept])


def _an_object(photo: Photo, random: Random) -> Bools:
    chosen = random.choice(len(photo.objects), p=photo.weights / photo.weights.sum())
    return photo.objects[chosen].decode() > 0


def _view(shape: Sequence[int], random: Random) -> tuple[Doubles, tuple[int, int]]:
    """An affine map of most of a photo onto a picture of about the working size."""
    part = np.array(shape[1::-1]) * random.uniform(0.75, 1, 2) * min(1, random.uniform(0.7, 1.4))
    centre = random.uniform(part / 2, shape[1::-1] - part / 2)
    size = part * np.exp(random.uniform(-0.1, 0.1, 2))
    size = (size * random.uniform(380, 512) / size.max()).round()
    linear = _turn(random.normal(0, 0.05)) * size / part * [random.choice([-1, 1]), 1]
    if random.random() < 0.2:
        linear, size = linear[::-1], size[::-1]
    return np.column_stack([linear, size / 2 - linear @ centre]), (int(size[1]), int(size[0]))


def _placement(cut: Bools, shape: tuple[int, int], neighbour: Bools, random: Random) -> Doubles:
    """An affine map of a cut-out to anywhere in a picture, or to the side of another object."""
    area = math.exp(random.uniform(math.log(0.015), math.log(0.3))) * math.prod(shape)
    linear = _turn(random.normal(0, 0.3)) * [random.choice([-1, 1]), 1]
    linear *= min(math.sqrt(area / cut.sum()), 2.2)
    target = random.uniform(0.08, 0.92, 2) * shape[::-1]
    if neighbour.any() and random.random() < 0.4:
        target = random.choice(np.argwhere(neighbour))[::-1] + random.normal(0, area**0.5 / 2, 2)
    return np.column_stack([linear, target - linear @ np.argwhere(cut).mean(axis=0)[::-1]])


def _polygon(shape: Sequence[int], random: Random) -> Bools:
    """Made things are often boxes or round, with edges within. Few of the photos show any."""
    if random.random() < 0.3:
        angles = np.linspace(0, 2 * math.pi, 40)
        corners = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) + random.normal(0, 0.12, (4, 2))
        corners = np.vstack([corners, corners + random.normal(0, 0.25, 2)])
    points = corners * random.uniform(35, 100, 2) + random.uniform(0.35, 0.65, 2) * shape[1::-1]
    canvas = np.zeros(shape[:2], np.uint8)
    return cv2.fillConvexPoly(canvas, cv2.convexHull(points.astype(np.int32)), 1) > 0


def _pasted(rgb: Bytes, colours: Bytes, mask: Bools, random: Random) -> Bytes:
    """With a soft edge, and partly in the light of its new surroundings."""
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), random.uniform(0.5, 1.3))[..., None]
    there, own = (np.array(cv2.mean(each, mask.view(np.uint8))[:3]) + 8 for each in (rgb, colours))
    lit = colours * ((there / own) ** random.uniform(0, 0.9)).astype(np.float32)
    return (rgb + alpha * (lit - rgb)).clip(0, 255).astype(np.uint8)


def _degraded(rgb: Bytes, random: Random) -> Bytes:
    """At times dark or blurred, and always saved as a JPEG."""
    if random.random() < 0.2:
        rgb = (255 * (rgb / np.float32(255)) ** random.uniform(1.3, 2.2)).astype(np.uint8)
    if random.random() < 0.15:
        rgb = np.asarray(cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.6, 1.5)), np.uint8)
    _, file = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(60, 98))])
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR), np.uint8)


def _turn(angle: float) -> Doubles:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _warp(image: Bytes, view: Doubles, shape: tuple[int, int], border: int) -> NDArray[Any]:
    return cv2.warpAffine(image, view, shape[::-1], flags=cv2.INTER_CUBIC, borderMode=border)


def _warp_mask(mask: Bools, view: Doubles, shape: tuple[int, int]) -> Bools:
    return cv2.warpAffine(mask * np.uint8(255), view, shape[::-1]) > 127
