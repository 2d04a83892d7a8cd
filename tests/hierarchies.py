"""Made-up hierarchies, and cutting one from `hierarchy.json` as the manual says to."""

import numpy as np
from hypothesis import strategies as st

from segfuse import Hierarchy, Member, Segmentation
from segfuse.core import Runs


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
