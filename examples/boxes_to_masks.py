"""A vision pipeline that calls the service: a detector's boxes in, masks and cut-outs out.

Each photo is sent once, and all its boxes in one more request. The boxes come from a COCO file,
or from a detector on the Hugging Face hub, which needs `pip install transformers timm torch`.

Usage: python examples/boxes_to_masks.py examples/*.jpg --boxes examples/boxes.json --server URL
       python examples/boxes_to_masks.py PHOTO... --detector facebook/detr-resnet-50 --server URL
"""

import argparse
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import segfuse
from segfuse.image import Picture
from segfuse_client import Client, ServiceError

Objects = list[dict[str, Any]]
Detector = Callable[[Path, Image.Image], Objects]
"""Gives each object's `box` as x, y, width and height, with its `name` and `score`."""


def boxes_in(path: Path) -> Detector:
    data_set = json.loads(path.read_bytes())
    files = {each["id"]: Path(each["file_name"]).name for each in data_set["images"]}
    names = {each["id"]: each["name"] for each in data_set["categories"]}
    return lambda photo, _: [
        {"box": each["bbox"], "name": names[each["category_id"]], "score": each.get("score", 1)}
        for each in data_set["annotations"]
        if files[each["image_id"]] == photo.name
    ]


def pretrained(model: str) -> Detector:
    from transformers import pipeline

    detect = pipeline("object-detection", model=model)

    def as_object(found: dict[str, Any]) -> dict[str, Any]:
        left, top, right, bottom = (found["box"][side] for side in ("xmin", "ymin", "xmax", "ymax"))
        box = [left, top, right - left, bottom - top]
        return {"box": box, "name": found["label"], "score": found["score"]}

    return lambda _, image: [as_object(found) for found in detect(image)]


def cut_out(client: Client, photo: Path, detect: Detector, min_score: float, stem: Path) -> int:
    """Save a photo's objects as COCO JSON, and each as a PNG. Gives their number."""
    # The detector must see the photo as the server does: upright, whatever its EXIF says.
    rgb = Picture.of(segfuse.read_image(photo)).rgb
    job = client.submit(photo, expect_prompts=True)  # it is analysed while the detector runs
    try:
        found = detect(photo, Image.fromarray(rgb))
        objects = [each for each in found if each["score"] >= min_score]
        coco = job.download("objects.json", f"{stem}.objects.json", objects=objects)
    finally:
        job.discard()

    for number, mask in enumerate(segfuse.read_masks(coco) if objects else [], 1):
        cutout = Image.fromarray(np.dstack([rgb, mask.decode() * np.uint8(255)]))
        name = re.sub(r"\W+", "-", mask.name or "")
        cutout.crop(cutout.getbbox()).save(f"{stem}.{number}-{name}.png")
    return len(objects)


def main() -> None:
    parser = argparse.ArgumentParser(description="Turn a detector's boxes into masks.")
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("out/objects"))
    parser.add_argument("--server", required=True, help="such as http://127.0.0.1:8000")
    parser.add_argument("--min-score", type=float, default=0.95)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--boxes", type=Path, help="a COCO data set that names the photos")
    source.add_argument("--detector", help="a model, such as facebook/detr-resnet-50")
    asked = parser.parse_args()
    if len({photo.stem for photo in asked.photos}) < len(asked.photos):
        parser.error("two photos have the same name, and so would their results")

    detect, failures = boxes_in(asked.boxes) if asked.boxes else pretrained(asked.detector), 0
    with Client(asked.server) as client:
        for photo in asked.photos:
            try:
                count = cut_out(client, photo, detect, asked.min_score, asked.output / photo.stem)
                print(f"{photo}: {count} found, in {asked.output}")
            except segfuse.InputError as error:
                print(f"error: {error}", file=sys.stderr)
                failures += 1
            except ServiceError as error:
                sys.exit(f"error: {error}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
