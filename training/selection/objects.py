"""Objects to select. Berkeley's annotators drew regions, so objects are guessed from those."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from segfuse.core import Runs
from segfuse.core.adjacency import region_graph, run_graph
from segfuse.core.arrays import Bools, Bytes, Doubles
from segfuse.training.examples import Example

AREAS = 0.002, 0.7  # shares of the photo
BACKDROPS = 0.08, 0.2, 0.35  # a region is background if the frame is so much of its outline
KINDS = {"figure": 3.0, "union": 0.5, "region": 0.7}  # how often each is asked for


class Photo(NamedTuple):
    rgb: Bytes
    objects: list[Runs]
    weights: Doubles
    """How likely a user is to want each."""


def find_objects(example: Example) -> Photo:
    """A good object is compact, keeps off the frame, and all annotators drew its outline."""
    near = np.ones((5, 5), np.uint8)
    drawn = [cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, near) > 0 for truth in example.truths]
    agreement = np.mean(drawn, axis=0)
    objects, weights = [], []
    for truth in example.truths:
        for kind, mask in _candidates(truth):
            if AREAS[0] < (area := mask.mean()) < AREAS[1]:
                mask = _without_small_holes(mask)
                outline = mask > cv2.erode(mask.view(np.uint8), near[1:-1, 1:-1])
                length, frame = outline.sum(), _frame(mask).sum()
                roundness = min(1, 30 * mask.sum() / (length + frame) ** 2)
                inland = (length / (length + frame)) ** (2 if kind == "region" else 4)
                merit = agreement[outline].mean() ** 4 * inland
                objects.append(Runs.encode(mask.view(np.uint8)))
                weights.append(KINDS[kind] * merit * min(area, 0.1) ** 0.7 * roundness**0.5)
    return Photo(example.rgb, objects, np.array(weights))


def _candidates(truth: Bytes) -> Iterator[tuple[str, Bools]]:
    runs = Runs.encode(truth)
    areas, pairs, lengths = region_graph(run_graph(runs), runs.labels)
    borders = np.zeros((areas.size, areas.size))
    borders[*pairs.T] = borders[*pairs.T[::-1]] = lengths
    frame = np.bincount(_frame(truth), minlength=areas.size)
    for region in np.flatnonzero(areas > AREAS[0] * truth.size):
        yield "region", truth == region

    for share in BACKDROPS:
        is_figure = frame < share * (frame + borders.sum(axis=1))
        figures, _ = ndimage.label(is_figure[truth])
        for figure in np.flatnonzero(np.bincount(figures.ravel())[1:] > AREAS[0] * truth.size):
            yield "figure", figures == figure + 1

    # The parts of one thing share much of their outlines. Backgrounds would swallow what they hold.
    owners = np.arange(areas.size)
    outlines = frame + borders.sum(axis=1)
    is_part = frame < BACKDROPS[-1] * outlines
    borders *= is_part * is_part[:, None]
    while (shared := borders / np.sqrt(1 + outlines * outlines[:, None])).max() > 0.08:
        one, other = np.unravel_index(shared.argmax(), shared.shape)
        outlines[one] += outlines[other] - 2 * borders[one, other]
        borders[one] = borders[:, one] = borders[one] + borders[other]
        borders[other] = borders[:, other] = borders[one, one] = 0
        owners[owners == other] = one
        yield "union", (owners == one)[truth]


def _without_small_holes(mask: Bools) -> Bools:
    """Whoever selects a face wants its eyes."""
    _, holes, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    is_small = stats[:, cv2.CC_STAT_AREA] < 0.01 * mask.sum()
    return mask | is_small[holes]


def _frame(image: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
