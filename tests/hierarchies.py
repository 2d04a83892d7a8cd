"""Hierarchies for tests: made up, made by the learned model, or cut from `hierarchy.json`."""

import numpy as np
from hypothesis import strategies as st

import segfuse
from segfuse import Hierarchy, Member, Segmentation
from segfuse.core import Runs


def noisy(image):
    """The picture in RGB or RGBA, with the least noise that leaves it no flat zones."""
    image = np.dstack([image] * 3) if image.ndim == 2 else image
    noise = np.random.default_rng(0).integers(-1, 2, image.shape, np.int16)
    noise[..., 3:] = 0
    return (image + noise).clip(0, 255).astype(np.uint8)


def segment_by_model(image, method="hierarchy", **options):
    """`segment`, which fails if the shortcut for flat zones answers in place of the model."""
    stages = set()
    result = segfuse.segment(image, method, progress=lambda stage, _: stages.add(stage), **options)
    assert "merging" in stages, "the picture is flat, so neither the network nor the merge ran"
    return result


def layered(leaves):
    """A result with these leaves, which join in a random order."""
    heights = np.random.default_rng(0).random(max(leaves.max() - 1, 0))
    hierarchy = Hierarchy(Runs.encode(leaves), heights)
    strength, members = np.zeros(leaves.shape, np.float32), (Member("all", hierarchy.leaves),)
    return Segmentation(hierarchy.cut(level=0.5), strength, members, np.ones(1), (), hierarchy)


@st.composite
def layered_results(draw):
    """From no leaf at all to more than a byte can number, with pixels that have no value."""
    count, rng = draw(st.sampled_from([0, 1, 2, 9, 300])), np.random.default_rng(0)
    pixels = rng.permutation(np.arange(600) % (count + 1)).astype(np.int32)
    return layered(pixels.reshape(draw(st.sampled_from([1, 20, 600])), -1))


def cut_document(document, level):
    ids = [0, 1]
    for height in document["heights"]:
        ids.append(ids[-1] + (height > level))
    pixels = np.repeat([ids[leaf] for leaf in document["leaves"]], document["lengths"])
    return pixels.reshape(document["height"], document["width"])
