"""The sets of masks on photos, `saliency`, `crowd` and `grabcut`, and the scores of a mask."""

import json
from typing import NamedTuple

import cv2
import numpy as np

import segfuse
from benchmarks.berkeley import DATA

MODELS = "Amulet", "DSS", "PiCANet"
BAND = 5  # pixels inside each mask, for the boundary IoU


class Case(NamedTuple):
    image: np.ndarray
    """Cases on one photo follow each other, and share this array."""
    truth: np.ndarray
    maps: list[np.ndarray]


def saliency(split="val", count=None):
    """For each photo, three models' probabilities as float32."""

    def read(folder, name):
        return cv2.imread(DATA / "saliency" / folder / f"{name}.png", cv2.IMREAD_GRAYSCALE)

    photos = sorted((DATA / "BSDS500" / "images" / split).glob("*.jpg"))
    known = {path.stem for path in (DATA / "saliency" / "truth").iterdir()}
    for path in [path for path in photos if path.stem in known][:count]:
        maps = [read(model, path.stem) / np.float32(255) for model in MODELS]
        yield Case(segfuse.read_image(path), read("truth", path.stem) > 127, maps)


def crowd(workers=5, draws=4, seed=0):
    """For each object, several draws of some workers' masks."""
    random, images = np.random.default_rng(seed), {}
    for entry in json.loads((DATA / "crowd" / "objects.json").read_text()):
        if entry["image"] not in images:
            images[entry["image"]] = segfuse.read_image(DATA / "crowd" / entry["image"])
        image, polygons = images[entry["image"]], list(entry["workers"].values())
        for _ in range(draws):
            drawn = random.choice(len(polygons), workers, replace=False)
            maps = [filled(polygons[index], image.shape) for index in drawn]
            yield Case(image, filled(entry["truth"], image.shape), maps)


def grabcut(count=None):
    """Each photo, and its object: 255 inside, 0 outside and 128 where undecided."""
    for path in sorted((DATA / "grabcut" / "truth").iterdir())[:count]:
        (photo,) = (DATA / "BSDS500" / "images").glob(f"*/{path.stem}.jpg")
        yield segfuse.read_image(photo), cv2.imread(path, cv2.IMREAD_GRAYSCALE)


def filled(polygon, shape):
    corners = np.reshape(polygon, (-1, 2)).round().astype(np.int32)
    return cv2.fillPoly(np.zeros(shape[:2], np.uint8), [corners], 1) > 0


def iou(mask, truth):
    return np.count_nonzero(mask & truth) / max(1, np.count_nonzero(mask | truth))


def boundary_iou(mask, truth):
    """The IoU of the bands inside the two outlines (Cheng et al. 2021). The frame is no outline."""
    square = np.ones((2 * BAND + 1,) * 2, np.uint8)
    return iou(*(each & (cv2.erode(each.astype(np.uint8), square) == 0) for each in (mask, truth)))


def scores(mask, truth):
    return iou(mask, truth), boundary_iou(mask, truth)
