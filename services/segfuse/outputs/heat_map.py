"""A picture of where the inputs of a fusion disagree."""

import cv2
import numpy as np

from segfuse.core.arrays import Bytes, Floats, Labels
from segfuse.core.label_map import LabelMap
from segfuse.core.value_map import ValueMap

STOPS = {  # by the share that disagrees
    0.0: (16, 18, 28),
    0.1: (62, 24, 110),
    0.25: (158, 44, 108),
    0.4: (236, 102, 44),
    0.55: (250, 196, 52),
    1.0: (255, 255, 224),
}
OUTLINE = 104, 168, 204
SMALL_SIDE = 1280  # up to which an outline is one pixel wide


def most_disputed(disagreement: ValueMap, label_map: LabelMap) -> tuple[Floats, Labels]:
    """The disagreement and the segments of a 2-D map, or of a volume's most disputed slice."""
    runs, values = disagreement.runs, disagreement.values[0]
    if not (runs and runs.depth):
        return disagreement.decode()[0], label_map.runs.decode()
    plane = runs.height * runs.width
    z = int(np.bincount(runs.bounds[:-1] // plane, values[runs.labels] * runs.lengths).argmax())
    return values[runs.slice_at(z).decode()], label_map.runs.slice_at(z).decode()


def heat_map(disagreement: Floats, labels: Labels) -> Bytes:
    """Dark where all agree, yellow where half do not, with the consensus outlined in blue."""
    shares = np.linspace(0, 1, 255)
    ramp = [np.interp(shares, list(STOPS), channel) for channel in np.transpose([*STOPS.values()])]
    palette = np.vstack([np.transpose(ramp), OUTLINE]).round().astype(np.uint8)

    outline = np.zeros(labels.shape, bool)
    outline[:-1] = labels[:-1] != labels[1:]
    outline[:, :-1] |= labels[:, :-1] != labels[:, 1:]
    pen = np.ones((-(-max(labels.shape) // SMALL_SIDE),) * 2, np.uint8)
    levels = cv2.convertScaleAbs(disagreement, alpha=254)
    # Disputes lie along the outline, so it shows only where it hides none.
    levels[(cv2.dilate(outline.view(np.uint8), pen) > 0) & (levels == 0)] = 255
    return np.asarray(cv2.applyColorMap(levels, palette[:, None]), np.uint8)
