"""The atoms of some maps: the sets of pixels that no map tells apart.

Region criteria see only atoms, whose number depends on the maps' boundaries, not on their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segfuse.core.adjacency import AdjacencyGraph, region_graph, run_graph
from segfuse.core.arrays import Bools, Doubles, Indices, Ints, Totals, group_argmax, group_sums
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import renamed
from segfuse.core.runs import Runs, common_bounds, run_totals


@dataclass(frozen=True, eq=False)
class Atoms:
    """Atoms are numbered from 0 in reading order."""

    runs: Runs
    areas: Doubles
    pixels: Ints
    """The first of each, in the flat grid."""
    maps: Sequence[Runs]

    @classmethod
    def of(cls, maps: Sequence[Runs]) -> "Atoms":
        """The atoms of maps of one size, whose regions count from 1."""
        bounds = common_bounds(maps)
        _, firsts, kinds = np.unique(
            _fingerprints(maps, bounds), return_index=True, return_inverse=True
        )
        in_order = np.sort(firsts)
        owners = in_order.searchsorted(firsts).astype(np.int32)[kinds]
        runs = maps[0]._replace(bounds=bounds, labels=owners)
        return cls(runs, group_sums(owners, runs.lengths), bounds[in_order], maps)

    @cached_property
    def regions(self) -> Ints:
        """`[map, atom]`: the region that holds the atom, or `VOID`. It is large for many maps."""
        return np.array([self.regions_in(each) for each in self.maps])

    def regions_in(self, other: Runs) -> Ints:
        """The region that holds each atom, in a map that cuts none."""
        return other.labels_within(self.pixels)

    @cached_property
    def voted(self) -> Bools:
        """For each atom, whether any map gives it a region."""
        if any(each.labels.all() for each in self.maps):
            return np.ones(self.areas.size, bool)
        return self.voting(np.ones(len(self.maps), np.uint64)) > 0

    def voting(self, weights: Totals) -> Totals:
        """For each atom, the weight of the maps that give it a region."""
        bounds, pairs = self.runs.bounds, zip(self.maps, weights, strict=True)
        votes = ((each.bounds, weight * (each.labels != VOID)) for each, weight in pairs)
        return run_totals(bounds, votes)[bounds.searchsorted(self.pixels)]

    def painted(self, labels: Ints | Indices) -> Runs:
        """The map that gives each atom a label."""
        return renamed(self.runs, labels)

    def graph(self) -> AdjacencyGraph:
        return region_graph(run_graph(self.runs), self.runs.labels)

    def meeting(self, other: LabelMap) -> tuple[Indices, Indices, Doubles]:
        """The atoms and a map's segments that meet, and the pixels that they share."""
        own = LabelMap.numbered(self.runs._replace(labels=self.runs.labels + 1))
        table = ContingencyTable.of(own, other)
        return table.first - 1, table.second, table.shared

    def completed(self, other: LabelMap, clusters: Ints) -> Ints:
        """Each atom's main region in a map that, where it abstains, goes along with a consensus.

        A cluster's void atoms join the region that the map gives most of the cluster.
        """
        atom, region, shared = self.meeting(other)
        size = other.ids.size
        pairs, pair = np.unique(clusters[atom] * np.int64(size) + region, return_inverse=True)
        best = pairs[group_argmax(pairs // size, group_sums(pair, shared))]
        stand_ins = size + np.arange(clusters.max() + 1, dtype=np.int32)
        stand_ins[best // size] = best % size

        regions, main = stand_ins[clusters], group_argmax(atom, shared)
        regions[atom[main]] = region[main]
        return regions


def _fingerprints(maps: Sequence[Runs], bounds: Ints) -> Totals:
    """For each run, the sum of a random 64-bit code for each of its regions."""
    codes = np.random.default_rng(0).bit_generator.random_raw
    return run_totals(
        bounds, ((each.bounds, codes(int(each.labels.max()) + 1)[each.labels]) for each in maps)
    )
