"""The atoms of some maps: the sets of pixels that no map tells apart.

Region criteria see only atoms, whose number depends on the maps' boundaries, not on their size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse.core.adjacency import AdjacencyGraph, region_graph, run_graph
from segfuse.core.arrays import Bools, Doubles, Indices, Ints, group_argmax, group_sums
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import LabelMap
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs


class Atoms(NamedTuple):
    """Atoms are numbered from 0 in reading order."""

    runs: Runs
    areas: Doubles
    regions: Ints
    """`[map, atom]`: the region that holds the atom, or `VOID`."""

    @classmethod
    def of(cls, maps: Sequence[Runs]) -> "Atoms":
        """The atoms of maps of one size, whose regions count from 1."""
        starts_run = np.zeros(maps[0].bounds[-1] + 1, bool)
        for each in maps:
            starts_run[each.bounds] = True
        bounds = np.flatnonzero(starts_run).astype(np.int32)

        _, firsts, kinds = np.unique(
            _fingerprints(maps, bounds), return_index=True, return_inverse=True
        )
        in_order = np.sort(firsts)
        owners = in_order.searchsorted(firsts).astype(np.int32)[kinds]
        pixels = bounds[in_order]
        regions = np.empty((len(maps), pixels.size), np.int32)
        for row, each in zip(regions, maps, strict=True):
            row[:] = np.repeat(each.labels, np.diff(pixels.searchsorted(each.bounds)))
        runs = maps[0]._replace(bounds=bounds, labels=owners)
        return cls(runs, group_sums(owners, runs.lengths), regions)

    @property
    def voted(self) -> Bools:
        """For each atom, whether any map gives it a region."""
        return np.asarray(self.regions.any(axis=0))

    def painted(self, labels: Ints | Indices) -> Runs:
        """The map that gives each atom a label."""
        return relabel(self.runs, labels.astype(np.int32)[self.runs.labels])

    def run_labels(self, other: Runs) -> Ints:
        """The label of each of our runs, in a map that cuts none of them."""
        return other.labels[other.bounds.searchsorted(self.runs.bounds[:-1], "right") - 1]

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


def _fingerprints(maps: Sequence[Runs], bounds: Ints) -> NDArray[np.uint64]:
    """For each run, the sum of a random 64-bit code for each of its regions.

    The sum changes only where a map does, so this costs the maps' own runs and no more.
    """
    random = np.random.default_rng(0)
    changes = np.zeros(bounds.size - 1, np.uint64)
    for each in maps:
        codes = random.bit_generator.random_raw(int(each.labels.max()) + 1)[each.labels]
        changes[bounds.searchsorted(each.bounds[:-1])] += np.diff(codes, prepend=np.uint64(0))
    return changes.cumsum()
