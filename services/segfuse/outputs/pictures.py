"""Pictures of a label map, for people to look at."""

import cv2
import numpy as np

from segfuse.core.arrays import Bytes, Floats, Labels
from segfuse.core.label_map import LabelMap
from segfuse.core.properties import mean_colours
from segfuse.core.strips import strips

LINE_RADIUS, SHADOW_RADIUS = 0.8, 2.4  # in pixels, for pictures up to this side:
SMALL_SIDE = 640
SHADOW_DEPTH = 0.55  # the picture darkens beside a line, so that it shows on any colour


def overlay(rgb: Bytes, labels: Labels) -> Bytes:
    """The picture with its regions outlined in smooth white lines."""
    height, width = labels.shape
    # Lines widen enough to show when a large picture fits a screen, and stay fine when zoomed.
    scale = max(height / SMALL_SIDE, width / SMALL_SIDE, 1) ** 0.8
    line, shadow = LINE_RADIUS * scale, SHADOW_RADIUS * scale
    margin = round(shadow) + 3
    drawn = np.empty(rgb.shape, np.uint8)
    for rows in strips(height, width, least_rows=8 * margin):
        top = max(rows.start - margin, 0)
        distance = _border_distance(labels[top : rows.stop + margin])
        distance = distance[rows.start - top : rows.stop - top]
        white = np.clip(line + 0.6 - distance, 0, 1)
        shade = SHADOW_DEPTH * np.clip((shadow - distance) / (shadow - line), 0, 1)
        kept = cv2.multiply(rgb[rows], _grey((1 - shade) * (1 - white)), scale=1 / 255)
        drawn[rows] = cv2.add(kept, _grey(white))
    return drawn


def _border_distance(labels: Labels) -> Floats:
    """How far each pixel's centre is from a border, with the steps of the pixel grid smoothed."""
    is_inner = np.ones(labels.shape, bool)
    same_below, same_right = labels[1:] == labels[:-1], labels[:, 1:] == labels[:, :-1]
    is_inner[1:] &= same_below
    is_inner[:-1] &= same_below
    is_inner[:, 1:] &= same_right
    is_inner[:, :-1] &= same_right
    distance = cv2.distanceTransform(is_inner.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    smooth = cv2.GaussianBlur(np.minimum(distance, 1e6), (3, 3), 0.7)
    return np.asarray(smooth + 0.25, np.float32)


def _grey(shares: Floats) -> Bytes:
    return np.asarray(cv2.cvtColor(grey_levels(shares), cv2.COLOR_GRAY2RGB), np.uint8)


def mean_colour_picture(rgb: Bytes, label_map: LabelMap) -> Bytes:
    """Each segment filled with its mean colour."""
    colours = mean_colours(label_map, rgb).round().astype(np.uint8)
    return label_map.runs.expand(colours[label_map.runs.labels])


def grey_levels(shares: Floats) -> Bytes:
    """Values such as boundary strength, from black for 0 to white for 1."""
    return np.asarray(cv2.convertScaleAbs(shares, alpha=255), np.uint8)
