"""How a picture's superpixels and regions relate, whatever the prompt: made once, and then kept."""

import math

import numpy as np
import scipy

from segfuse.core.arrays import Bools, Floats, group_argmax
from segfuse.core.runs import Runs
from segfuse.methods.selection.superpixels import Superpixels

VIEWS = 4  # colour, the network's embedding, and two depths of a backbone, which may be missing
FAR = 8.0  # a geodesic distance that stands for all greater ones
CUTS = (0.08, 0.25, 0.5, 0.8)  # levels of the tree


class Scene:
    """Lengths count in sides of a square of the picture's area, so its size does not matter."""

    def __init__(self, superpixels: Superpixels) -> None:
        self.superpixels = of = superpixels
        self.runs = Runs.encode(of.labels)
        self.unit = math.sqrt(of.labels.size)
        self.areas = of.areas / of.labels.size
        self.centres = of.centres / self.unit
        self.cuts = [np.cumsum(np.append(0, of.heights > level)) for level in CUTS]

        count, items = int(of.regions.max()) + 1, np.arange(of.areas.size)
        self.region_areas = np.bincount(of.regions, self.areas).astype(np.float32)
        shares = self.areas / self.region_areas[of.regions]
        self.pooling = scipy.sparse.csr_array((shares, (of.regions, items)), (count, items.size))
        """Its product with the superpixels' values is the regions' means."""
        self.region_centres = self.pooling @ self.centres
        self.region_frame = (np.bincount(of.regions, of.frame) / self.unit).astype(np.float32)

        one, other = np.concatenate([of.pairs, of.pairs[:, ::-1]]).T
        steps = np.hypot(*(self.centres[one] - self.centres[other]).T)
        costs = 0.5 * steps + np.tile(of.strengths**2 + 0.5 * of.levels**2, 2) + 1e-4
        self._graph = scipy.sparse.csr_array(
            (costs.astype(float), (one, other)), (items.size, items.size)
        )

        views = np.split(of.views.astype(np.float32), of.view_ends[:-1], axis=1)
        self.unlikeness = np.stack([_squared_distances(v, self.pooling @ v) for v in views])
        """`[view, superpixel, region]`"""
        self._likeness = 1 / np.square(self.unlikeness + np.float32(0.15))
        self.relations = self._relations([self.pooling @ view for view in views])
        """`[feature, region, region]`"""
        self.traits = self._traits()
        """`[region, feature]`"""

    def geodesic_from(self, marked: Bools) -> Floats:
        """The cheapest way from a marked superpixel to each. Crossing an edge costs about 1."""
        distances = scipy.sparse.csgraph.dijkstra(
            self._graph, indices=np.flatnonzero(marked), min_only=True
        )
        return np.minimum(distances, FAR, dtype=np.float32)

    def ultrametric_from(self, marked: Bools) -> Floats:
        """The level at which each superpixel joins a marked one: the nearest on either side."""
        heights = self.superpixels.heights
        onwards = _highest_since(marked, heights)
        return np.minimum(onwards, _highest_since(marked[::-1], heights[::-1])[::-1])

    def log_odds(self, shares: Floats) -> Floats:
        """`[superpixel, view]`: how much more each looks like an object than like its surroundings.

        The object has these shares of the regions. It is GrabCut's model, by kernel densities.
        """
        inside = shares * self.region_areas + np.float32(1e-9)
        nearness = 1 / (1 + self.spread_from(inside) / 4) ** 2
        outside = (1 - shares) * self.region_areas * nearness + np.float32(1e-9)
        weights = np.column_stack([inside / inside.sum(), outside / outside.sum()])
        densities = self._likeness @ weights
        return padded(np.log(densities[..., 0] / densities[..., 1]) / 2).T

    def spread_from(self, weights: Floats) -> Floats:
        """Each region's squared distance from the weighted regions' mean, in their variances."""
        weights = weights / weights.sum()
        squares = np.square(self.region_centres - weights @ self.region_centres)
        return (squares / (weights @ squares + np.float32(1e-3))).sum(axis=1)

    def _relations(self, views: list[Floats]) -> Floats:
        of, count = self.superpixels, self.region_areas.size
        largest = group_argmax(of.regions, self.areas.astype(float))
        gaps = np.maximum.reduceat(np.append(of.heights, np.float32(0)), largest)[:-1]
        levels = np.maximum.accumulate(np.triu(np.tile(np.append(0, gaps), (count, 1)), 1), axis=1)
        levels = (levels + levels.T).astype(np.float32)
        borders = np.zeros((count, count), np.float32)
        np.add.at(borders, tuple(of.regions[of.pairs].T), of.lengths / self.unit)
        np.fill_diagonal(borders, 0)

        apart = np.sqrt(_squared_distances(self.region_centres, self.region_centres))
        return np.stack(
            [
                2 * levels,
                np.log(levels + 0.02) / 2,
                3 * apart,
                np.log(apart + 0.03),
                4 * np.sqrt(borders + borders.T),
                np.broadcast_to(np.log(self.region_areas) / 2, (count, count)),
                np.eye(count, dtype=np.float32),
                *padded(np.sqrt([_squared_distances(view, view) for view in views])),
            ]
        )

    def _traits(self) -> Floats:
        of = self.superpixels
        places = 2 * self.region_centres * self.unit / of.labels.shape - 1
        radii = np.square(self.centres - self.region_centres[of.regions]).sum(axis=1)
        ancestors = [
            np.log(np.bincount(cut, amounts)[cut] + 0.005) / 2 + 1.5
            for cut in self.cuts
            for amounts in (self.areas, of.frame / self.unit)
        ]
        means = [
            5 * of.roughness,
            10 * np.sqrt(radii),
            np.log(self.geodesic_from(of.frame > 0) + 0.1),
            *ancestors,
        ]
        return np.column_stack(
            [
                np.log(self.region_areas) / 2 + 3,
                np.sqrt(self.region_frame / np.sqrt(self.region_areas)),
                np.square(places),
                np.full(len(places), of.view_ends.size == VIEWS),
                self.pooling @ np.column_stack(means),
            ]
        ).astype(np.float32)


def padded(by_view: Floats) -> Floats:
    """With zeros for the views that a method lacks."""
    missing = np.zeros((VIEWS - len(by_view), *by_view.shape[1:]), np.float32)
    return np.concatenate([by_view, missing])


def _squared_distances(some: Floats, others: Floats) -> Floats:
    squares = some @ (-2 * others.T)
    squares += np.square(some).sum(axis=1, keepdims=True)
    squares += np.square(others).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def _highest_since(marked: Bools, heights: Floats) -> Floats:
    """Along a line, the greatest height since the last mark. Before the first it is 1."""
    floors = 2 * marked.cumsum()  # each mark lifts all after it above all before it
    return (np.maximum.accumulate(np.append(1, heights) * ~marked + floors) - floors).astype(
        np.float32
    )
