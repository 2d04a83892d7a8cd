"""Refining masks: three models' on `saliency`, and people's own, as they are and made coarse.

python -m benchmarks.refinement [saliency] [coarse] [classes] [speed] [--count PHOTOS]
"""

import tracemalloc
from collections import defaultdict
from functools import partial

import cv2
import numpy as np

import segfuse
from benchmarks import masks
from benchmarks.berkeley import ROOT, load, print_table
from benchmarks.parts import run_parts
from benchmarks.speed import seconds

DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))


def guided_filter(image, mask, radius=8, smoothing=1e-3):
    """He, Sun and Tang (2010), with the grey image as the guide."""
    mean = partial(cv2.blur, ksize=(2 * radius + 1,) * 2)
    grey, mask = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) / np.float32(255), mask.astype(np.float32)
    variance = mean(grey * grey) - mean(grey) ** 2
    slope = (mean(grey * mask) - mean(grey) * mean(mask)) / (variance + smoothing)
    return mean(slope) * grey + mean(mean(mask) - slope * mean(grey)) > 0.5


def grabcut(image, mask):
    """Three rounds of OpenCV's GrabCut, in which pixels within 12 of the outline may change."""
    if not mask.any():
        return mask
    near = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_GRADIENT, DISC, iterations=3)
    state = (mask * cv2.GC_FGD + near * cv2.GC_PR_BGD).astype(np.uint8)
    return cv2.grabCut(image, state, None, None, None, 3, cv2.GC_INIT_WITH_MASK)[0] % 2 == 1


def shrunk(labels, factor):
    size = labels.shape[1] // factor, labels.shape[0] // factor
    small = cv2.resize(labels.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return small.astype(labels.dtype)


def stretched(labels, shape):
    return cv2.resize(labels.astype(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def warped(labels):
    """Each point moves by about 4 pixels along each axis."""
    shifts = np.random.default_rng(0).normal(0, 4, (10, 10, 2))
    places = cv2.resize(shifts, labels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    places += np.dstack(np.indices(labels.shape)[::-1])
    moved = cv2.remap(
        labels.astype(np.uint8),
        places.astype(np.float32),
        None,
        cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return moved.astype(labels.dtype)


COARSENINGS = {
    "As drawn": lambda labels: labels,
    "At 1/8 of the size": partial(shrunk, factor=8),
    "At 1/16 of the size": partial(shrunk, factor=16),
    "Warped": warped,
}
MISFITS = {
    "4 pixels too large": lambda mask: cv2.dilate(mask.astype(np.uint8), DISC) > 0,
    "4 pixels too small": lambda mask: cv2.erode(mask.astype(np.uint8), DISC) > 0,
}


def saliency(count):
    found = defaultdict(list)
    for image, truth, maps in masks.saliency("val", count):
        contestants = {
            "The models' masks": lambda mask: mask,
            "Guided filter": partial(guided_filter, image),
            "GrabCut": partial(grabcut, image),
            "`refine`": segfuse.segment(image).refine,
        }
        for name, refine in contestants.items():
            scores = np.mean([masks.scores(refine(each > 0.5), truth) for each in maps], axis=0)
            found[name].append([*scores, masks.iou(refine(truth), truth)])
    rows = [[name, *np.mean(scores, axis=0)] for name, scores in found.items()]
    print_table("`saliency`, val", ["", "IoU", "Boundary IoU", "IoU that the truth keeps"], rows)


def coarse(count):
    found = defaultdict(list)
    for image, truth in masks.grabcut(count):
        result, is_decided, truth = segfuse.segment(image), truth != 128, truth == 255
        for name, coarsen in (COARSENINGS | MISFITS).items():
            given = coarsen(truth)
            both = stretched(given, truth.shape) > 0, result.refine(given)
            found[name].append([masks.iou(mask & is_decided, truth) for mask in both])
    rows = [[name, *np.mean(scores, axis=0)] for name, scores in found.items()]
    print_table("IoU of the `grabcut` objects' true masks", ["", "Before", "After"], rows)


def classes(count):
    found = defaultdict(list)
    for image, truths in load(["val"], count):
        result, truth = segfuse.segment(image), np.asarray(truths.maps[0], np.uint8)
        for name, coarsen in COARSENINGS.items():
            given = coarsen(truth)
            both = stretched(given, truth.shape), result.refine(given)
            ious = [[masks.iou(each == n, truth == n) for n in np.unique(truth)] for each in both]
            lost = np.setdiff1d(*both).size
            found[name].append([*np.mean(np.equal(both, truth), (1, 2)), *np.mean(ious, 1), lost])
    rows = [[name, *np.mean(scores, axis=0)] for name, scores in found.items()]
    header = ["", "Accuracy before", "After", "Mean IoU before", "After", "Classes lost"]
    print_table("The first annotator's regions as classes, BSDS val", header, rows)


def speed(count):
    photo, rows = segfuse.read_image(ROOT / "examples" / "coffee.jpg"), []
    for width, height in (481, 321), (4000, 3000):
        image = cv2.resize(photo, (width, height), interpolation=cv2.INTER_CUBIC)
        result = segfuse.segment(image)
        labels = shrunk(result.cut(regions=20), width // 120)
        mask = stretched(labels, (height, width)) == labels[len(labels) // 3, labels.shape[1] // 2]
        contestants = {
            "`segment`": (partial(segfuse.segment, threads=1), image),
            "`refine`, a mask": (result.refine, mask),
            "`refine`, 20 classes": (result.refine, labels),
            "GrabCut, a mask": (partial(grabcut, image), mask),
        }
        for name, (work, given) in contestants.items():
            tracemalloc.start()
            work(given)
            peak = tracemalloc.get_traced_memory()[1] / 1e6 if "refine" in name else None
            tracemalloc.stop()
            least = min(seconds(work, given) for _ in range(1 if width > 481 else 7))
            rows.append([f"{width}x{height}", name, least, peak and round(peak)])
    print_table("On one thread", ["Photo", "", "Seconds", "MB of arrays"], rows)


if __name__ == "__main__":
    run_parts(__doc__, saliency, coarse, classes, speed)
