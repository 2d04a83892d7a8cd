"""The colours that tell regions apart."""

import colorsys

import numpy as np

from segfuse.core.arrays import Bytes, Ints
from segfuse.core.label_map import Colour, LabelMap

GOLDEN_TURN = (3 - 5**0.5) / 2  # as a step in hue, it keeps any run of labels far apart
TONES = ((0.58, 0.80), (0.55, 0.92), (0.48, 0.66), (0.30, 0.90))  # saturation and value


def _palette() -> Bytes:
    colours = [
        colorsys.hsv_to_rgb((0.59 + index * GOLDEN_TURN) % 1, *TONES[index % len(TONES)])
        for index in range(255)
    ]
    return np.array(np.round(255 * np.array([(0, 0, 0), *colours])), np.uint8)


PALETTE = _palette()
"""256 different colours, with black for label 0."""


def id_of(colour: Colour) -> int:
    """The id that a colour stands for in an RGB label map, as in COCO panoptic."""
    red, green, blue = colour
    return red + 256 * green + 65536 * blue


def colour_of(id_: int) -> Colour:
    return id_ & 255, id_ >> 8 & 255, id_ >> 16


def has_colour_ids(label_map: LabelMap) -> bool:
    """Whether each id is its own colour, as in a map that was read from RGB."""
    ids = label_map.ids[label_map.foreground].tolist()
    return bool(ids) and all(label_map.info(id_).colour == colour_of(id_) for id_ in ids)


def colour_labels(labels: Ints) -> Bytes:
    """An RGB picture of a label map. Past 255 labels the colours repeat."""
    return PALETTE[np.where(labels > 0, (labels - 1) % 255 + 1, 0)]
