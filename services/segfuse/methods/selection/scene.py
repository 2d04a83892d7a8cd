"""How a picture's superpixels and regions relate, whatever the prompt: made once, and then kept."""

import math
from functools import cached_property

import numpy as np
import scipy

from segfuse.core.arrays import Bools, Floats, Indices, group_argmax
from segfuse.core.runs import Runs
from segfuse.methods.selection.superpixels import Superpixels

DESCRIPTORS = (
    6  # colour, the network's embedding, texture, and three of a backbone, if there is one
)
BANDWIDTH = np.float32(0.15)  # the squared distance within which two descriptors look the same
TINY = np.float32(1e-9)
FAR = 8.0  # a geodesic distance that stands for all greater ones
CUTS = (0.08, 0.25, 0.5, 0.8)  # levels of the tree


class Scene:
    """Lengths count in sides of a square of the picture's area, so its size does not matter."""

    def __init__(self, superpixels: Superpixels) -> None:
        self.superpixels = of = superpixels
        self.runs = Runs.encode(of.labels)
        self.has_backbone = of.descriptor_ends.size == DESCRIPTORS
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

        descriptors = np.split(of.descriptors.astype(np.float32), of.descriptor_ends[:-1], axis=1)
        self._descriptors = [(descriptor, self.pooling @ descriptor) for descriptor in descriptors]
        self._likeness = np.empty((len(descriptors), items.size, count), np.float32)
        for likeness, (descriptor, pooled) in zip(self._likeness, self._descriptors, strict=True):
            np.divide(
                1, np.square(_squared_distances(descriptor, pooled) + BANDWIDTH), out=likeness
            )
        self._region_likeness = np.stack([self.pooling @ each for each in self._likeness])
        self._region_likeness[:, range(count), range(count)] = 0  # none may vouch for itself

        one, other = of.regions[one], of.regions[other]
        lengths = np.tile(of.lengths, 2) * (one != other)
        shares = lengths / np.bincount(one, lengths).clip(1).astype(np.float32)[one]
        self._neighbours = [
            scipy.sparse.csr_array((each, (one, other)), (count, count))
            for each in (shares, 2 * shares * np.tile(of.strengths, 2))
        ]
        self._largest = group_argmax(of.regions, self.areas.astype(float))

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

    def unlikeness_of(self, superpixels: Indices) -> Floats:
        """`[descriptor, region]`: the squared distance from the most alike of some superpixels."""
        distances = (
            _squared_distances(descriptor[superpixels], pooled)
            for descriptor, pooled in self._descriptors
        )
        return np.stack([each.min(axis=0) for each in distances])

    def log_odds(self, shares: Floats, *, of_regions: bool) -> Floats:
        """`[region or superpixel, descriptor]`: whether it is like an object or its surroundings.

        The object has these shares of the regions. It is GrabCut's model, by kernel densities.
        """
        inside = shares * self.region_areas + TINY
        outside = (1 - shares) * self.region_areas / (1 + self.spread_from(inside) / 4) ** 2 + TINY
        weights = np.column_stack([inside / inside.sum(), outside / outside.sum()])
        densities = (self._region_likeness if of_regions else self._likeness) @ weights + TINY
        return padded(np.log(densities[..., 0] / densities[..., 1]).clip(-8, 8) / 2).T

    def support_from(self, shares: Floats) -> list[Floats]:
        """For each region, the mean of some shares over its neighbours and over its ancestors."""
        signed, areas = 2 * shares - 1, self.region_areas
        ancestors = (cut[self._largest] for cut in self.cuts)
        return [
            *(neighbours @ signed for neighbours in self._neighbours),
            *(np.bincount(a, signed * areas)[a] / np.bincount(a, areas)[a] for a in ancestors),
        ]

    def spread_from(self, weights: Floats) -> Floats:
        """Each region's squared distance from the weighted regions' mean, in their variances."""
        weights = weights / weights.sum()
        squares = np.square(self.region_centres - weights @ self.region_centres)
        return (squares / (weights @ squares + np.float32(1e-3))).sum(axis=1)

    def relations(self) -> Floats:
        """`[feature, region, region]`"""
        count = self.region_areas.size
        gaps = np.maximum.reduceat(np.append(self.superpixels.heights, TINY), self._largest)
        levels = np.maximum.accumulate(np.triu(np.tile(np.roll(gaps, 1), (count, 1)), 1), axis=1)
        levels = levels + levels.T
        apart = np.sqrt(_squared_distances(self.region_centres, self.region_centres))
        return np.stack(
            [
                2 * levels,
                np.log(levels + 0.02) / 2,
                3 * apart,
                np.log(apart + 0.03),
                2 * self._neighbours[0].sqrt().toarray(),
                np.broadcast_to(np.log(self.region_areas) / 2, (count, count)),
                np.eye(count, dtype=np.float32),
                *(np.sqrt(_squared_distances(pooled, pooled)) for _, pooled in self._descriptors),
            ]
        )

    @cached_property
    def traits(self) -> Floats:
        """`[region, feature]`"""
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
                np.full(len(places), self.has_backbone),
                self.pooling @ np.column_stack(means),
            ]
        ).astype(np.float32)


def padded(by_descriptor: Floats) -> Floats:
    """With zeros for the descriptors that a method lacks."""
    missing = np.zeros((DESCRIPTORS - len(by_descriptor), *by_descriptor.shape[1:]), np.float32)
    return np.concatenate([by_descriptor, missing])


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
