"""All that selecting keeps of a photo, besides its leaves: plain arrays, of a bounded size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bytes, Floats, Ints, Labels


class Superpixels(NamedTuple):
    """The leaves at the working size, with the large ones cut up. They are in the tree's order."""

    labels: Labels
    """(h, w), from 0."""
    shading: Bytes
    """(h, w, 2): each pixel's lightness, and its logit of an edge."""
    areas: Floats
    centres: Floats
    """`[superpixel, (y, x)]`, in working pixels."""
    frame: Floats
    """The length that each shares with the picture's frame."""
    roughness: Floats
    """The mean of the edge map in each."""
    descriptors: NDArray[np.float16]
    """`[superpixel, channel]`: vectors side by side: colour, embedding, texture, backbone."""
    descriptor_ends: Ints
    heights: Floats
    """The level that joins each to the next."""
    pairs: Ints
    """`[border, 2]`: the superpixels on its two sides."""
    lengths: Floats
    strengths: Floats
    """Of each border: the mean of the edge map along it."""
    levels: Floats
    """Of each border: the level that removes it."""
    regions: Ints
    """For each, one of a few hundred regions of like size. These too are in the tree's order."""
