"""Small COCO data sets, made of boxes and blobs."""

import json

import cv2
import numpy as np
from pycocotools import mask as coco

HEIGHT, WIDTH = 120, 160


def box(x, y, width, height, name="cat", **fields):
    corners = [x, y, x + width, y, x + width, y + height, x, y + height]
    shape = {"segmentation": [corners], "area": width * height, "bbox": [x, y, width, height]}
    return {"name": name, **shape, **fields}


def blob(x, y, radius, name="cat", **fields):
    disc = cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (int(x), int(y)), int(radius), 1, -1)
    rle = coco.encode(np.asfortranarray(disc))
    shape = {"segmentation": rle | {"counts": rle["counts"].decode()}, "area": int(disc.sum())}
    return {"name": name, **shape, "bbox": coco.toBbox(rle).tolist(), **fields}


def document(images, classes=None):
    """From each image's name and its objects."""
    names = classes or list(dict.fromkeys(e["name"] for found in images.values() for e in found))
    entries = [
        {"image_id": image, "category_id": names.index(each["name"]) + 1, "iscrowd": 0}
        | {key: value for key, value in each.items() if key != "name"}
        for image, found in enumerate(images.values(), 1)
        for each in found
    ]
    size = {"height": HEIGHT, "width": WIDTH}
    return {
        "images": [{"id": n, "file_name": name, **size} for n, name in enumerate(images, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
        "annotations": [each | {"id": n} for n, each in enumerate(entries, 1)],
    }


def as_file(content):
    return json.dumps(content).encode()


def scenes(seed, count, jitter=2, noise_seed=0):
    """One rater's view of images that depend on `seed` alone."""
    scene, hand = np.random.default_rng(seed), np.random.default_rng([seed, noise_seed, 1])
    images = {}
    for number in range(count):
        places = scene.integers([0, 0, 5, 0], [WIDTH, HEIGHT, 62, 3], (scene.integers(7), 4))
        images[f"{number}.jpg"] = [
            blob(
                *(place[:3] + hand.normal(0, jitter, 3)).clip(1),
                "abc"[place[3] if hand.random() < 0.9 else hand.integers(3)],
            )
            for place in places
            if hand.random() < 0.85
        ]
    return images
