"""Lines that most maps drew, but so thin that they miss each other and no pixel wins its vote."""

from itertools import product

import numpy as np

from segfuse.core.adjacency import AdjacencyGraph
from segfuse.core.arrays import Indices, Ints, group_argmax, group_sums
from segfuse.core.components import label_components
from segfuse.core.label_map import VOID
from segfuse.core.run_kernels import labels_beside, pixels_of, repainted
from segfuse.core.runs import Runs
from segfuse.fusion.ballots import Ballots

REACH = 2  # pixels, within which two drawings are of the same line
SHORTEST = 12  # pixels: noise makes shorter chains
PANEL = 9  # the most trusted maps, which are compared: the cost grows with their square
SIDES = (0, -1), (0, 1), (-1, 0), (1, 0)
WINDOW = tuple(product(range(-REACH, REACH + 1), repeat=2))


def with_lines(fused: Runs, ballots: Ballots) -> Runs:
    """Add each such line on the background, as the map in the middle drew it."""
    weights = ballots.weights[:PANEL]
    rater, pixel, choice = _thin_pixels(ballots)
    if np.unique(rater).size < 2:
        return fused
    from scipy.spatial import KDTree  # slow to import, and most maps have no lines

    def on_long_chains(pairs: Indices) -> tuple[Ints, Indices]:
        links = pairs[(rater[pairs[:, 0]] == rater[pairs[:, 1]]) & (distances(pairs) < 2)]
        chains = _components(links, pixel.size)
        return chains, pairs[(np.bincount(chains)[chains[pairs]] >= SHORTEST).all(axis=1)]

    def distances(pairs: Indices) -> Indices:
        return np.asarray(np.abs(places[pairs[:, 0]] - places[pairs[:, 1]]).max(axis=1, initial=0))

    places = np.column_stack([*np.divmod(pixel, fused.width), choice * (REACH + 1)])
    _, pairs = on_long_chains(KDTree(places).query_pairs(REACH, np.inf, output_type="ndarray"))
    # Each pixel, with each map that has a line within reach of it: its own among them.
    near = np.unique(pairs * weights.size + rater[pairs[:, ::-1]])
    near, by = np.divmod(near, weights.size)
    has_majority = 2 * group_sums(near, weights[by], pixel.size) > weights.sum() + 1e-9
    _, pairs = on_long_chains(pairs[has_majority[pairs].all(axis=1)])
    if not pairs.size:
        return fused

    lines = _components(pairs, pixel.size)
    closeness = (REACH + 1 - distances(pairs))[:, None] * weights[rater[pairs[:, ::-1]]]
    closeness = group_sums(pairs.ravel(), closeness.ravel(), pixel.size)
    drawings, drawing = np.unique(lines * np.int64(weights.size) + rater, return_inverse=True)
    middle = group_argmax(drawings // weights.size, group_sums(drawing, closeness))
    chosen = np.flatnonzero(np.isin(drawing, middle) & (closeness > 0))
    chosen = chosen[pixel[chosen].argsort(kind="stable")]
    chosen = chosen[labels_beside(fused, pixel[chosen], 0, 0, 0) == ballots.background]
    return repainted(fused, pixel[chosen], choice[chosen])


def _thin_pixels(ballots: Ballots) -> tuple[Indices, Indices, Ints]:
    """Where a map has a line one pixel wide and another the background: map, pixel and class."""
    atoms, (atom, choice, share, _) = ballots.atoms, ballots.tally
    is_disputed = np.zeros(atoms.areas.size, bool)
    is_disputed[atom[(choice == ballots.background) & (share < 1)]] = True
    pixels = pixels_of(atoms.runs, is_disputed[atoms.runs.labels])
    here, *beside = (labels_beside(atoms.runs, pixels, 0, *each) for each in [(0, 0), *SIDES])
    found = []
    for rater, drawn in enumerate(atoms.maps[:PANEL]):
        classes = np.append(atoms.regions_in(drawn), VOID)  # the last is `NONE`'s
        own = classes[here]
        alike = sum((classes[each] == own).view(np.uint8) for each in beside)
        thin = np.flatnonzero((alike <= 2) & (own != ballots.background) & (own != VOID))
        around = (classes[labels_beside(atoms.runs, pixels[thin], 0, *each)] for each in WINDOW)
        thin = thin[sum(each == own[thin] for each in around) <= 4 * REACH + 1]
        found.append([np.full(thin.size, rater), pixels[thin], own[thin]])
    raters, thin_pixels, choices = map(np.concat, zip(*found, strict=True))
    return raters, thin_pixels, choices


def _components(pairs: Indices, count: int) -> Ints:
    ones = np.ones(max(count, len(pairs)), np.int32)
    graph = AdjacencyGraph(ones[:count], pairs.astype(np.int32), ones[: len(pairs)])
    return label_components(graph, ones[:count], 0)
