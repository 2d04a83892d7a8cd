"""Each score straight from its definition, and maps to try them on."""

from collections import Counter
from itertools import combinations
from math import log2

import nibabel
import numpy as np
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


@st.composite
def label_maps(draw, count, side=9):
    """Maps of one size, from noise to blocks."""
    height, width = draw(st.integers(1, side)), draw(st.integers(1, side))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    y, x = np.indices((height, width))
    return [
        random.integers(random.integers(1, 7), size=(height, width))[y // block, x // block]
        for block in random.integers(1, 2 + side // 3, count)
    ]


def rand_index(first, second):
    pairs = list(combinations(zip(first.flat, second.flat, strict=True), 2))
    return np.mean([(a == c) == (b == d) for (a, b), (c, d) in pairs]) if pairs else 1


def variation_of_information(first, second):
    def entropy(values):
        return -sum(n / first.size * log2(n / first.size) for n in Counter(values).values())

    joint = entropy(zip(first.flat, second.flat, strict=True))
    return 2 * joint - entropy(first.flat) - entropy(second.flat)


def covering(labels, truth):
    def best_overlap(true):
        return max((true & (labels == n)).sum() / (true | (labels == n)).sum() for n in labels.flat)

    return sum((truth == n).mean() * best_overlap(truth == n) for n in np.unique(truth))


def consistency_error(first, second):
    def excess(a, b):
        pixels = zip(a.flat, b.flat, strict=True)
        return np.mean([((a == i) & (b != j)).sum() / (a == i).sum() for i, j in pixels])

    return min(excess(first, second), excess(second, first))


def displacement_error(first, second):
    def outline(labels):
        axes = [axis for axis in (0, 1) if labels.shape[axis] > 1]
        if len(np.unique(labels)) > 1:
            return np.argwhere(sum(abs(np.gradient(labels, axis=axis)) for axis in axes))
        frame = np.ones(labels.shape)
        frame[1:-1, 1:-1] = 0
        return np.argwhere(frame)

    distances = cdist(outline(first), outline(second))
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def boundary(labels):
    height, width = labels.shape
    blocks = [[labels[y : y + 2, x : x + 2] for x in range(width)] for y in range(height)]
    return np.array([[block.min() != block.max() for block in row] for row in blocks])


def most_matches(first, second, radius):
    near = cdist(first, second) <= radius
    return near[linear_sum_assignment(near, maximize=True)].sum()


@st.composite
def class_maps(draw, count, side=12, classes=4):
    """Maps or volumes of one size, from noise to blocks, and a spacing for them."""
    shape = draw(st.lists(st.integers(1, side), min_size=2, max_size=3))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    maps = [
        random.integers(classes, size=shape)[tuple(np.indices(shape) // block)]
        for block in random.integers(1, 2 + side // 3, count)
    ]
    return maps, tuple(random.uniform(0.3, 3, len(shape)).tolist())


def volume(data, name):
    """One of the public volumes, and its spacing, in the order z, y, x."""
    image = nibabel.load(data / "volumes" / f"{name}.nii.gz")
    return np.asarray(image.dataobj).T, tuple(map(float, image.header.get_zooms()[::-1]))
