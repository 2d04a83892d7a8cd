"""The hierarchy's ensemble: one k-means map of local histograms in each of six colour spaces."""

from segfuse.core.arrays import Bytes
from segfuse.core.runs import Runs
from segfuse.methods.ensemble.colour import COLOUR_SPACES, ColourSpace
from segfuse.methods.ensemble.windows import Windows
from segfuse.methods.segmentation import Member

# More spaces add nothing to the merge.
MEMBER_SPACES: tuple[ColourSpace, ...] = ("hsv", "yiq", "lab", "luv", "tsl", "p1p2")
CLUSTERS = 8
LEVELS = 5


class HierarchyEnsemble:
    """Makes the members of one image, at half its size: they tell regions apart, not pixels."""

    def __init__(self, rgb: Bytes, seed: int) -> None:
        halved = rgb[::2, ::2]
        self._windows, self._width, self._seed = Windows(halved), halved.shape[1], seed

    def member(self, space: ColourSpace) -> Member:
        (clusters,) = self._windows.cluster(space, LEVELS, [CLUSTERS], self._seed_of(space))
        return Member(f"{space} q={LEVELS} K={CLUSTERS}", Runs.encode(clusters[:, : self._width]))

    def centres(self, space: ColourSpace) -> Bytes:
        """Those of a member's clusters."""
        return self._windows.fit(space, LEVELS, CLUSTERS, self._seed_of(space))

    def clusters(self, space: ColourSpace, centres: Bytes) -> Runs:
        """A member's map, with the centres of another image."""
        return Runs.encode(self._windows.label(space, LEVELS, centres)[:, : self._width])

    def _seed_of(self, space: ColourSpace) -> tuple[int, int]:
        return self._seed, COLOUR_SPACES.index(space)
