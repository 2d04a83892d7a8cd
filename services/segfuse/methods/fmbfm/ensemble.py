"""The paper's ensemble (section 3): k-means on local histograms, in many colour spaces."""

import math
from collections.abc import Sequence
from functools import cache, partial
from pkgutil import resolve_name
from threading import Lock

from segfuse.core.arrays import Bytes, Ints
from segfuse.image.superpixels import SPACING, Superpixels, draw_on_superpixels, majority
from segfuse.methods.ensemble.colour import COLOUR_SPACES, ColourSpace
from segfuse.methods.ensemble.windows import Clustering, Windows
from segfuse.methods.segmentation import Member


class FmbfmEnsemble:
    """Makes the members of one image."""

    def __init__(self, rgb: Bytes, seed: int) -> None:
        self._windows, self._seed = Windows(rgb), seed
        self._superpixels, self._lock = cache(partial(Superpixels.of, rgb, SPACING)), Lock()
        self.complexity = self._windows.complexity()

    def members(self, space: ColourSpace, k_max: int, min_region: int) -> tuple[Member, ...]:
        """A colour space's five members: three with 5 levels to a channel, and two with 4."""
        names = [f"{space} q={q} K={k}" for _, q, ks, _ in self._plan(space, k_max) for k in ks]
        return tuple(
            Member(name, draw_on_superpixels(self._superpixels(), clusters, min_region))
            for name, clusters in zip(names, self._cluster(space, k_max), strict=True)
        )

    def _cluster(self, space: ColourSpace, k_max: int) -> list[Ints]:
        """For each member, each superpixel's cluster."""
        if not self._lock.locked():  # one thread makes the superpixels, while others cluster
            with self._lock:
                self._superpixels()
        maps = [
            pair
            for each in self._plan(space, k_max)
            for pair in zip(self._windows.cluster(*each), each.counts, strict=True)
        ]
        with self._lock:
            superpixels = self._superpixels()
        return [majority(superpixels, clusters, count) for clusters, count in maps]

    def _plan(self, space: ColourSpace, k_max: int) -> list[Clustering]:
        seed = self._seed, COLOUR_SPACES.index(space)
        return [
            Clustering(space, levels, list(map(self._cluster_count, bounds)), (*seed, levels))
            for levels, bounds in {5: (k_max, k_max + 1, k_max / 2), 4: (k_max, k_max + 1)}.items()
        ]

    def _cluster_count(self, bound: float) -> int:
        """Equation 6. An image within one RGB bin may still have two colours in another space."""
        return max(2, 1 + math.ceil(bound * self.complexity))


class CudaFmbfmEnsemble(FmbfmEnsemble):
    """The same members. One space would not fill a GPU, so the first clusters all `spaces`."""

    def __init__(self, rgb: Bytes, seed: int, spaces: Sequence[ColourSpace]) -> None:
        super().__init__(rgb, seed)
        self._spaces = spaces
        self._clusters: dict[int, Ints] = {}

    def _cluster(self, space: ColourSpace, k_max: int) -> list[Ints]:
        with self._lock:
            if k_max not in self._clusters:
                cluster = resolve_name("segfuse.methods.ensemble.cuda:cluster_superpixels")
                plan = [each for name in self._spaces for each in self._plan(name, k_max)]
                found = cluster(self._windows, plan, self._superpixels)
                self._clusters[k_max] = found.reshape(len(self._spaces), -1, found.shape[1])
        return list(self._clusters[k_max][self._spaces.index(space)])
