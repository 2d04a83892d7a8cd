"""The ground truths of one image, prepared once for scoring many results."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from segfuse.core.arrays import Bools, Ints, Labels
from segfuse.core.contingency import ContingencyTable
from segfuse.core.geometry import check_size
from segfuse.core.label_map import LabelMap
from segfuse.metrics.boundaries import BoundaryCounts, boundary_of, count_matches
from segfuse.metrics.displacement import Outline, displacement_error
from segfuse.metrics.regions import RegionScores, region_scores
from segfuse.metrics.thinning import thin


class Truths:
    """One label map for each annotator. What a family of scores needs is made on first use."""

    def __init__(self, maps: Sequence[Labels]) -> None:
        self.maps = maps
        self.shape = maps[0].shape

    def regions(self, labels: Labels) -> RegionScores:
        """PRI, VoI, covering and GCE: the quick scores."""
        self._check(labels)
        result = LabelMap.of(labels)
        return region_scores([ContingencyTable.of(result, truth) for truth in self._label_maps])

    def boundaries(self, boundary: Bools) -> BoundaryCounts:
        """The counts behind precision and recall, for an (H, W) mask of any thickness."""
        self._check(boundary)
        return count_matches(boundary, self._thinned)

    def displacement(self, labels: Labels) -> float:
        """BDE, the mean over annotators."""
        self._check(labels)
        outline = Outline.of(labels)
        return float(np.mean([displacement_error(outline, Outline.of(m)) for m in self.maps]))

    def _check(self, result: Labels | Bools) -> None:
        check_size("the result", result.shape, "its ground truth", self.shape)

    @cached_property
    def _label_maps(self) -> list[LabelMap]:
        return [LabelMap.of(labels) for labels in self.maps]

    @cached_property
    def _thinned(self) -> list[Ints]:
        return [thin(boundary_of(labels)) for labels in self.maps]
