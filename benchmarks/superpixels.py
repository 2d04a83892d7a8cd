"""Superpixels on BSDS val against scikit-image's SLIC: accuracy, shape and time, on one thread.

python -m benchmarks.superpixels [accuracy] [speed] [--count PHOTOS]
"""

from collections import defaultdict
from functools import partial

import cv2
import numpy as np
from skimage.segmentation import slic

import segfuse
from benchmarks.berkeley import ROOT, load, print_table
from benchmarks.parts import run_parts
from benchmarks.speed import median_seconds, seconds

COUNTS = 300, 1200, 5000


def achievable_accuracy(labels, truth):
    """The share of pixels that are right if each superpixel takes its commonest true region."""
    width = int(truth.max()) + 1
    shared = np.bincount((labels * width + truth).ravel(), minlength=(labels.max() + 1) * width)
    return shared.reshape(-1, width).max(axis=1).sum() / labels.size


def roundness(labels):
    """The mean over pixels of 4 pi area / perimeter² (Schick et al. 2012). A square has 0.785."""
    padded = np.pad(labels, 1)
    sides = sum(np.roll(padded, step, axis) != padded for step in (1, -1) for axis in (0, 1))
    areas, perimeters = (np.bincount(padded.ravel(), by)[1:] for by in (None, sides.ravel()))
    return (4 * np.pi * areas**2 / perimeters**2).sum() / labels.size


def slic_near(image, count):
    """SLIC makes fewer than it is asked for, so it is asked again, for more in proportion."""
    return slic(image, round(count**2 / slic(image, count).max()))


def accuracy(photos):
    found = defaultdict(list)
    for image, truths in load(["val"], photos):
        result = segfuse.segment(image)
        contestants = {
            "SLIC": partial(slic_near, image),
            "`superpixels`": result.superpixels,
            "`compactness=100`": partial(result.superpixels, compactness=100),
        }
        for count in COUNTS:
            for name, make in contestants.items():
                labels = make(count)
                worst = min(achievable_accuracy(labels, truth) for truth in truths.maps)
                found[count, name].append((labels.max(), worst, roundness(labels)))
    means = {key: np.mean(figures, axis=0) for key, figures in found.items()}
    rows = [
        [*key, round(made), f"{worst:.4f}", shape] for key, (made, worst, shape) in means.items()
    ]
    header = ["Asked for", "", "Made", "Accuracy, worst annotator", "Roundness"]
    print_table("BSDS val", header, rows)


def contestants_on(image, count):
    result = segfuse.segment(image)
    return {
        "SLIC": partial(slic, n_segments=count),
        "alone": lambda _: result.superpixels(count),
        "in all": partial(segfuse.segment, superpixels=count, threads=1),
    }


def speed(photos):
    small, rows = [image for image, _ in load(["val"], min(photos or 4, 4))], []
    large = cv2.resize(segfuse.read_image(ROOT / "examples" / "coffee.jpg"), (4000, 3000))
    times = {}
    for count in COUNTS:
        each = [median_seconds(contestants_on(image, count), [image]).values() for image in small]
        times["481x321", count] = np.mean(list(map(list, each)), axis=0)
    times["4000x3000", 5000] = [seconds(w, large) for w in contestants_on(large, 5000).values()]
    for key, (peer, *ours) in times.items():
        rows.append([*key, round(peer * 1000), *(f"{each / peer:.2f}" for each in ours)])
    header = ["Photo", "Count", "SLIC, ms", "Times SLIC, from a result", "With the segmentation"]
    print_table("Time", header, rows)


if __name__ == "__main__":
    run_parts(__doc__, accuracy, speed)
