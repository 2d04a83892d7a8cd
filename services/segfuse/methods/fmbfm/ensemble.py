"""The paper's ensemble (section 3): k-means on local histograms, in many colour spaces."""

import math
from functools import cache, partial
from threading import Lock

from segfuse.core.arrays import Bytes
from segfuse.image.superpixels import SPACING, Superpixels, draw_on_superpixels
from segfuse.methods.ensemble.colour import COLOUR_SPACES, ColourSpace
from segfuse.methods.ensemble.windows import Windows
from segfuse.methods.segmentation import Member


class FmbfmEnsemble:
    """Makes the members of one image."""

    def __init__(self, rgb: Bytes, seed: int) -> None:
        self._windows, self._seed = Windows(rgb), seed
        self._superpixels, self._lock = cache(partial(Superpixels.of, rgb, SPACING)), Lock()
        self.complexity = self._windows.complexity()

    def members(self, space: ColourSpace, k_max: int, min_region: int) -> tuple[Member, ...]:
        """A colour space's five members: three with 5 levels to a channel, and two with 4."""
        if not self._lock.locked():  # one thread makes the superpixels, while others cluster
            with self._lock:
                self._superpixels()
        clustered = []
        for levels, bounds in {5: (k_max, k_max + 1, k_max / 2), 4: (k_max, k_max + 1)}.items():
            counts = [self._cluster_count(bound) for bound in bounds]
            seed = self._seed, COLOUR_SPACES.index(space), levels
            maps = self._windows.cluster(space, levels, counts, seed)
            clustered += [(levels, *each) for each in zip(counts, maps, strict=True)]
        with self._lock:
            superpixels = self._superpixels()
        return tuple(
            Member(
                f"{space} q={q} K={k}", draw_on_superpixels(superpixels, clusters, k, min_region)
            )
            for q, k, clusters in clustered
        )

    def _cluster_count(self, bound: float) -> int:
        """Equation 6. An image within one RGB bin may still have two colours in another space."""
        return max(2, 1 + math.ceil(bound * self.complexity))
