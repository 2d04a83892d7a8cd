"""The hierarchy of a picture made of flat zones: areas of one colour, with crisp edges.

There is nothing to estimate in one. Its regions are its zones, at full size and however thin.
The model would take many like shapes for one texture, so those are recovered even from a JPEG.
"""

import cv2
import numpy as np

from segfuse.core.adjacency import region_graph, run_graph
from segfuse.core.components import label_components
from segfuse.core.hierarchy import DEFAULT_LEVEL, Hierarchy
from segfuse.core.label_map import VOID
from segfuse.core.linkage import single_linkage
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.image.picture import Picture
from segfuse.image.posterising import posterised
from segfuse.image.pyramid import noise_level

LEAST_STEP = 8  # summed over the channels: smaller ones are the bands of a gradient
LEAST_MEAN_AREA = 16  # smaller zones are a texture such as dithering or print
MANY_ZONES = 64  # the model finds this many squares in a JPEG, and few of 256
SPECK = 4.5  # the area that the default level parts: steps of a thin slanted line are smaller


def hierarchy_of_flat_zones(picture: Picture) -> Hierarchy | None:
    """Each zone joins a larger neighbour at a level that rises with its area. None for photos."""
    if not noise_level(picture.rgb) and (exact := _hierarchy(picture, LEAST_STEP)):
        return exact
    flat = posterised(picture.rgb, MANY_ZONES)
    return None if flat is None else _hierarchy(Picture(flat, picture.valid), 0)


def _hierarchy(picture: Picture, least_step: int) -> Hierarchy | None:
    colours = _colour_runs(picture)
    runs = run_graph(colours)
    zones = label_components(runs, colours.labels, 0)
    areas = np.bincount(zones, runs.areas)
    if areas.size - 1 > areas[1:].sum() / LEAST_MEAN_AREA:
        return None

    _, pairs, lengths = region_graph(runs, zones)
    visible = pairs[:, 0] != VOID
    pairs, lengths = pairs[visible], lengths[visible]
    colour = np.zeros(areas.size, np.int32)
    colour[zones] = colours.labels
    one, other = colour.view(np.uint8).reshape(-1, 4).astype(int)[pairs.T]
    if (np.abs(one - other).sum(axis=1) < least_step).any():
        return None

    small, large = np.take_along_axis(pairs, areas[pairs].argsort(axis=1, kind="stable"), 1).T
    levels = np.log1p(areas) / (np.log1p(areas) + np.log1p(SPECK))
    # A zone goes by its longest border alone, or it would draw all its neighbours together.
    heights = np.maximum(levels[large], DEFAULT_LEVEL + 0.01)
    longest_first = np.argsort(-lengths, kind="stable")
    chosen = longest_first[np.unique(small[longest_first], return_index=True)[1]]
    heights[chosen] = levels[small[chosen]]
    return single_linkage(relabel(colours, zones), pairs, heights)


def _colour_runs(picture: Picture) -> Runs:
    """Each colour's four bytes as its label, which the opaque alpha keeps from being 0."""
    codes = np.asarray(cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2RGBA)).view(np.int32)[..., 0]
    if picture.valid is not None:
        codes *= picture.valid
    return Runs.encode(codes)
