"""Make LabelMe annotations with which to try review.py. They are model-labelled: nobody drew them.

Four runs of segfuse's `select`, each from boxes that are a little off, stand in for annotators. The
fourth has faults that people have too: it draws too large, calls the cat's eyes noses, and misses
the spoon.

Usage: python examples/sample_maps.py [FOLDER]
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

import segfuse

MODELS = "model-a", "model-b", "model-c", "model-faulty"
BOXES = {
    "astronaut.jpg": [
        ("head", (152, 14, 150, 178)),
        ("badge", (133, 346, 76, 78)),
        ("helmet", (277, 343, 234, 168)),
        ("shuttle", (355, 0, 105, 280)),
    ],
    "cat.jpg": [
        ("eye", (134, 85, 74, 64)),
        ("eye", (295, 108, 49, 56)),
        ("nose", (232, 224, 60, 44)),
    ],
    "coffee.jpg": [
        ("saucer", (60, 55, 326, 258)),
        ("cup", (137, 14, 194, 234)),
        ("spoon", (260, 160, 66, 102)),
    ],
}


def shape(name: str, mask: np.ndarray) -> dict[str, object]:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    points = cv2.approxPolyDP(max(outlines, key=cv2.contourArea), 1.5, closed=True)
    return {"label": name, "shape_type": "polygon", "points": points.reshape(-1, 2).tolist()}


def make_samples(folder: Path) -> list[Path]:
    """Returns each model's folder."""
    random = np.random.default_rng(0)
    for photo, boxes in BOXES.items():
        result = segfuse.segment(segfuse.read_image(Path(__file__).with_name(photo)))
        height, width = result.labels.shape
        for model in MODELS:
            shapes = []
            for name, box in boxes:
                mask = result.select(box=(box + random.integers(-6, 7, 4)).clip(0)).astype(np.uint8)
                if model != "model-faulty":
                    shapes.append(shape(name, mask))
                elif name != "spoon":
                    larger = cv2.dilate(mask, np.ones((11, 11), np.uint8))
                    shapes.append(shape(name.replace("eye", "nose"), larger))
            size = {"imageHeight": height, "imageWidth": width}
            document = {"shapes": shapes, "imagePath": photo, "imageData": None, **size}
            (folder / model).mkdir(parents=True, exist_ok=True)
            (folder / model / photo).with_suffix(".json").write_text(json.dumps(document))
    print(f"Saved model-labelled objects of {len(BOXES)} photos in {folder}: {', '.join(MODELS)}")
    return [folder / model for model in MODELS]


if __name__ == "__main__":
    make_samples(Path(sys.argv[1] if len(sys.argv) > 1 else "out/maps"))
