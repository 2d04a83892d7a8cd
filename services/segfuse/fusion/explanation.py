"""How a consensus stands to its inputs: region by region, and pixel by pixel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segfuse.core.arrays import Doubles, Indices, group_argmax
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.properties import bounding_boxes
from segfuse.core.value_map import ValueMap
from segfuse.fusion.agreement import (
    Measure,
    agreement_table,
    cohen_kappa,
    normalised_mutual_information,
)
from segfuse.fusion.atoms import Atoms
from segfuse.fusion.consensus import FusedRegion
from segfuse.fusion.disputes import describe_disputes, find_review
from segfuse.fusion.review import Dispute, Review


@dataclass(frozen=True, eq=False)
class Matches:
    """For each region of the consensus, its counterpart in one map."""

    regions: Indices
    """The one with the best IoU; `VOID` if the map abstains on the whole region."""
    ious: Doubles
    partners: Indices
    """The one whose pixels agree with it, or -1: a map that joins two regions agrees with one."""

    @classmethod
    def of(cls, fused: LabelMap, other: LabelMap) -> "Matches":
        table, count = ContingencyTable.of(fused, other), fused.ids.size
        iou = table.iou
        best = group_argmax(table.first, iou)
        regions, ious = np.zeros(count, np.intp), np.zeros(count)
        regions[table.first[best]], ious[table.first[best]] = table.second[best], iou[best]
        if fused.has_class_ids:
            agreeing = np.flatnonzero(fused.ids[table.first] == other.ids[table.second])
        else:
            agreeing = table.mutual_best()
        partners = np.full(count, -1)
        partners[table.first[agreeing]] = table.second[agreeing]
        if fused.has_class_ids:
            ious[:] = 0
            ious[table.first[agreeing]] = iou[agreeing]
        return cls(regions, ious, partners)


@dataclass(frozen=True, eq=False)
class ComputedExplanation:
    """Works each part out from the maps."""

    fused: LabelMap
    maps: Sequence[LabelMap]
    weights: Doubles
    find_probabilities: Callable[[], ValueMap] | None
    report = None

    @cached_property
    def probabilities(self) -> ValueMap | None:
        return self.find_probabilities() if self.find_probabilities else None

    def agreement(self) -> Doubles:
        agreement = np.array([self._measure(self.fused, each) for each in self.maps])
        counted = np.flatnonzero(self.weights)
        if counted.size == 2 and np.ptp(self.weights[counted]) == 0:
            # Their every dispute is a tie, and the rule for ties makes neither of them right.
            first, second = counted.tolist()
            agreement[counted] = self._measure(self.maps[first], self.maps[second])
        return agreement

    def pairwise(self) -> Doubles:
        return agreement_table(self.maps, range(len(self.maps)), self._measure)

    @cached_property
    def disagreement(self) -> ValueMap:
        counted = np.flatnonzero(self.weights).tolist()
        atoms = Atoms.of([self.fused.runs, *(self.maps[index].runs for index in counted)])
        fused, *others = atoms.regions
        against, voting = np.zeros((2, fused.size))
        for index, regions in zip(counted, others, strict=True):
            votes = self.weights[index] * (regions != VOID)
            voting += votes
            against += votes * (regions != self._matches[index].partners[fused])
        return ValueMap.on_runs(atoms.runs, against[None] / np.where(voting > 0, voting, 1))

    def regions(self) -> tuple[FusedRegion, ...]:
        segments = self.fused.present
        matched = np.array([matches.regions[segments] for matches in self._matches])
        ious = np.array([matches.ious[segments] for matches in self._matches])
        votes = self.weights[:, None] * (matched != VOID)
        disputes = (votes * (1 - ious)).sum(axis=0) / votes.sum(axis=0).clip(1e-300)
        ids = np.array(
            [each.ids[row] for each, row in zip(self.maps, matched, strict=True)], object
        )
        ids[matched == VOID] = None
        columns = zip(
            self.fused.ids[segments].tolist(),
            self.fused.areas[segments].tolist(),
            map(tuple, bounding_boxes(self.fused)[segments].tolist()),
            disputes.round(4).tolist(),
            map(tuple, ids.T.tolist()),
            map(tuple, ious.T.round(4).tolist()),
            strict=True,
        )
        rows = (FusedRegion(*row) for row in columns)
        return tuple(sorted(rows, key=lambda region: (-region.dispute, -region.area)))

    @cached_property
    def review(self) -> Review:
        partners = [matches.partners for matches in self._matches]
        return find_review(self.fused, self.maps, partners, self.weights)

    def disputes(self) -> tuple[Dispute, ...]:
        return describe_disputes(self.fused, self.review)

    @cached_property
    def _matches(self) -> list[Matches]:
        return [Matches.of(self.fused, each) for each in self.maps]

    @property
    def _measure(self) -> Measure:
        return cohen_kappa if self.fused.has_class_ids else normalised_mutual_information
