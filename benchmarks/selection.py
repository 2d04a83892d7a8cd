"""Selecting one object by clicks or by a box, beside OpenCV's GrabCut and SAM 2.1 tiny.

    PYTHONPATH=.tools/peers python -m benchmarks.selection

requirements.txt says how to install SAM's packages. Each click goes to the innermost pixel of the
worst error, until the IoU is 0.9 or 20 are spent.
"""

import argparse
import contextlib
import time
from collections import defaultdict
from functools import cache, partial
from itertools import islice
from statistics import fmean, median

import cv2
import numpy as np
from pycocotools.coco import COCO

import segfuse
from benchmarks.berkeley import DATA, ROOT, print_table

GOAL, MOST_CLICKS = 0.9, 20
UNDECIDED = 128
SAM = "facebook/sam2.1-hiera-tiny"


def grabcut_photos():
    """Each photo in `val`, with its object, the pixels that count, and its scribbles."""
    for path in sorted((DATA / "grabcut" / "truth").iterdir()):
        if (photo := DATA / "BSDS500" / "images" / "val" / f"{path.stem}.jpg").exists():
            truth = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            scribbles = segfuse.read_labels(path.parents[1] / "scribbles" / f"{path.stem}-anno.png")
            yield segfuse.read_image(photo), [(truth > UNDECIDED, truth != UNDECIDED, scribbles)]


def coco_photos():
    """Each photo, with its first two objects that are no crowd and cover over 2% of it."""
    with contextlib.redirect_stdout(None):
        coco = COCO(DATA / "coco" / "instances.json")
    for image in coco.imgs.values():
        masks = (coco.annToMask(a) > 0 for a in coco.imgToAnns[image["id"]] if not a["iscrowd"])
        objects = [(mask, np.ones_like(mask), None) for mask in masks if mask.mean() > 0.02]
        if objects:
            yield segfuse.read_image(DATA / "coco" / "images" / image["file_name"]), objects[:2]


def iou(mask, truth, counted):
    return np.count_nonzero(mask & truth & counted) / np.count_nonzero((mask | truth) & counted)


def tight_box(truth):
    return cv2.boundingRect(truth.view(np.uint8))


def depths(area):
    return cv2.distanceTransform(np.pad(area, 1).view(np.uint8), cv2.DIST_L2, 0)[1:-1, 1:-1]


def click_through(select, truth, counted):
    """The IoU after each click."""
    mask, clicks, ious = np.zeros_like(truth), {"include": [], "exclude": []}, []
    while len(ious) < MOST_CLICKS and max(ious, default=0) < GOAL:
        errors = {"include": truth & ~mask & counted, "exclude": mask & ~truth & counted}
        kind, depth = max(((k, depths(e)) for k, e in errors.items()), key=lambda e: e[1].max())
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        clicks[kind].append((int(x), int(y)))
        mask = select(**clicks)
        ious.append(iou(mask, truth, counted))
    return ious


def ours(method, rgb, **options):
    return segfuse.segment(rgb, method, threads=1, **options).select


def grabcut(rgb):
    """Five rounds. A click is a small disc, and what is not marked starts as background."""

    def select(include=(), exclude=(), box=None, scribbles=None):
        marks = np.full(rgb.shape[:2], cv2.GC_PR_BGD, np.uint8)
        if box:
            x, y, width, height = box
            marks[:] = cv2.GC_BGD
            marks[y : y + height, x : x + width] = cv2.GC_PR_FGD
            marks[0, 0] = cv2.GC_BGD  # it needs some background, also if the box holds all
        elif scribbles is not None:
            marks[scribbles == 1], marks[scribbles == 2] = cv2.GC_FGD, cv2.GC_BGD
        for points, value in ((include, cv2.GC_FGD), (exclude, cv2.GC_BGD)):
            for point in points:
                cv2.circle(marks, point, 5, value, -1)
        cv2.setRNGSeed(0)
        cv2.grabCut(rgb, marks, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
        return marks % 2 == 1

    return select


@cache
def sam_model():
    import torch
    from transformers import Sam2Model

    torch.set_num_threads(1)
    return Sam2Model.from_pretrained(SAM, use_kernels=False).eval().requires_grad_(False)


def sam(rgb):
    """For a first click, the best of three masks by its own score. It is not fed its last mask."""
    import torch

    model, side = sam_model(), 1024
    pixels = (cv2.resize(rgb, (side, side)) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    embeddings = model.get_image_embeddings(torch.tensor(pixels).float().permute(2, 0, 1)[None])
    scale = side / torch.tensor(rgb.shape[1::-1])

    def select(include=(), exclude=(), box=None):
        if box:
            corners = torch.tensor(box).view(2, 2).cumsum(0) * scale
            prompt = {"input_boxes": corners.view(1, 1, 4)}
        else:
            prompt = {
                "input_points": (torch.tensor([*include, *exclude]) * scale)[None, None],
                "input_labels": torch.tensor([[[1] * len(include) + [0] * len(exclude)]]),
            }
        is_first = len(include) + len(exclude) == 1
        answer = model(image_embeddings=embeddings, multimask_output=is_first, **prompt)
        logits = answer.pred_masks[0, 0, answer.iou_scores.argmax()]
        return cv2.resize(logits.numpy(), rgb.shape[1::-1]) > 0

    return select


CONTENDERS = {
    "hierarchy": partial(ours, "hierarchy"),
    "deep": partial(ours, "deep"),
    "hierarchy-open": partial(ours, "hierarchy", model="open"),
    "deep-open": partial(ours, "deep", model="open"),
    "grabcut": grabcut,
    "sam": sam,
}
TITLES = {"grabcut": "OpenCV GrabCut", "sam": "SAM 2.1 tiny"}


def timed(work, seconds):
    def run(*arguments, **options):
        start = time.process_time()
        result = work(*arguments, **options)
        seconds.append(time.process_time() - start)
        return result

    return run


def measure(name, sets):
    """One row of the table."""
    found = defaultdict(list)
    CONTENDERS[name](sets["grabcut"][0][0])(include=[(9, 9)])  # warm
    for title, photos in sets.items():
        for rgb, objects in photos:
            select = timed(CONTENDERS[name], found["photo"])(rgb)
            seconds = []
            select = timed(select, seconds)
            for truth, counted, scribbles in objects:
                if title == "coco":
                    found["box"].append(iou(select(box=tight_box(truth)), truth, counted))
                elif name != "sam":
                    found["scribbles"].append(iou(select(scribbles=scribbles), truth, counted))
                if name != "grabcut" or title == "grabcut":  # coco would take it an hour
                    found[title].append(len(click_through(select, truth, counted)))
            found["first"] += seconds[:1]
            found["later"] += seconds[1:]
    means = (("grabcut", 2), ("coco", 2), ("box", 3), ("scribbles", 3))
    return [
        TITLES.get(name, f"segfuse {name}"),
        *(f"{fmean(found[key]):.{digits}f}" if found[key] else None for key, digits in means),
        *(f"{1000 * median(found[key]):.1f}" for key in ("photo", "first", "later")),
    ]


def time_sizes():
    """Rows for the example photo, and for the same enlarged, with a camera's noise."""
    photo = segfuse.read_image(ROOT / "examples" / "coffee.jpg")
    large = cv2.resize(photo, (4240, 2830), interpolation=cv2.INTER_CUBIC)
    large = cv2.add(large, np.random.default_rng(0).integers(6, size=large.shape, dtype=np.uint8))
    for rgb in (photo, large):
        segmenting, firsts, clicks = [], [], []
        points = np.array([(230, 110), (230, 190), (300, 60), (130, 220)]) * len(rgb) / len(photo)
        for _ in range(5):
            select = timed(ours, segmenting)("hierarchy", rgb)
            timed(select, firsts)(include=points[:1])
            for count in (2, 3):
                timed(select, clicks)(include=points[:count], exclude=points[3:])
        whole, first, click = map(median, (segmenting, firsts, clicks))
        times = (f"{1000 * seconds:.1f}" for seconds in (whole, first, click))
        yield [f"{rgb.shape[1]}x{rgb.shape[0]}", *times, f"{click / whole:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--images", type=int, help="use only this many of each set")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    sets = {"grabcut": grabcut_photos(), "coco": coco_photos()}
    sets = {title: list(islice(photos, arguments.images)) for title, photos in sets.items()}
    quality = ["grabcut clicks", "coco clicks", "coco IoU, box", "grabcut IoU, scribbles"]
    times = ["First prompt, ms", "Later prompt, ms"]
    print_table(
        "Selecting; median CPU time on one thread",
        ["Method", *quality, "Photo, ms", *times],
        [measure(name, sets) for name in arguments.only],
    )
    header = ["Size", "Segmenting, ms", *times, "Later prompt / segmenting"]
    print_table("A click, with hierarchy", header, list(time_sizes()))


if __name__ == "__main__":
    main()
