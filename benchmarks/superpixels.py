"""Superpixels on BSDS val against scikit-image's SLIC: accuracy and shape.

python -m benchmarks.superpixels [--count PHOTOS]
"""

from collections import defaultdict
from functools import partial

import numpy as np
from skimage.segmentation import slic

import segfuse
from benchmarks.berkeley import load, print_table
from benchmarks.parts import run_parts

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


if __name__ == "__main__":
    run_parts(__doc__, accuracy)
