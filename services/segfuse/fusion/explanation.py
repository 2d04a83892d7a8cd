"""How a consensus stands to its inputs: region by region, and pixel by pixel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Doubles, Indices, Ints, Totals, group_argmax, whole_shares
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.properties import bounding_boxes
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs, common_bounds, run_totals
from segfuse.core.value_map import ValueMap
from segfuse.fusion.consensus import FusedRegion
from segfuse.fusion.disputes import describe_disputes, find_review
from segfuse.fusion.pairwise import Agreements, estimated_table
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
    threads: int | None
    report = None

    @cached_property
    def probabilities(self) -> ValueMap | None:
        return self.find_probabilities() if self.find_probabilities else None

    def agreement(self) -> Doubles:
        agreement, counted = self._with_consensus.copy(), np.flatnonzero(self.weights)
        if counted.size == 2 and np.ptp(self.weights[counted]) == 0:
            # Their every dispute is a tie, and the rule for ties makes neither of them right.
            first, second = counted.tolist()
            agreement[counted] = self._agreements.after(1 + first)[second - first - 1]
        return agreement

    def pairwise(self) -> Doubles:
        with Threads(self.threads) as pool:
            return self._agreements.table(1, pool)

    def estimated_pairwise(self) -> Doubles | None:
        with Threads(self.threads) as pool:
            return estimated_table(self.fused, self.maps, self._with_consensus, pool)

    @cached_property
    def disagreement(self) -> ValueMap:
        fused, weights = self.fused.runs, whole_shares(self.weights)
        votes = zip(self.maps, weights, self._matches, strict=True)
        counted = [(each.runs, weight, matches) for each, weight, matches in votes if weight]

        bounds = common_bounds([fused, *(runs for runs, *_ in counted)])
        voting = run_totals(bounds, ((m.bounds, w * (m.labels != VOID)) for m, w, _ in counted))
        against = run_totals(bounds, (_against(fused, m, w, at.partners) for m, w, at in counted))
        shares = (against / voting.clip(1)).astype(np.float32)
        values = np.unique(shares)
        labels = values.searchsorted(shares).astype(np.int32)
        return ValueMap.on_runs(relabel(fused._replace(bounds=bounds), labels), values[None])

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
        with Threads(self.threads) as pool:
            return pool.share(partial(Matches.of, self.fused), self.maps)

    @cached_property
    def _with_consensus(self) -> Doubles:
        return self._agreements.after(0)

    @cached_property
    def _agreements(self) -> Agreements:
        with Threads(self.threads) as pool:
            return Agreements([self.fused, *self.maps], self.fused.has_class_ids, pool)


@kernel
def _against(fused: Runs, other: Runs, weight: np.uint64, partners: Indices) -> tuple[Ints, Totals]:
    """The bounds of two maps' common runs, and the other's weight on those where it disagrees."""
    room = fused.labels.size + other.labels.size
    bounds, weights = np.zeros(room + 1, np.int32), np.empty(room, np.uint64)
    run = other_run = count = 0
    while run < fused.labels.size:
        given = other.labels[other_run]
        weights[count] = np.uint64(0) if given in (VOID, partners[fused.labels[run]]) else weight
        bounds[count + 1] = end = min(fused.bounds[run + 1], other.bounds[other_run + 1])
        run += fused.bounds[run + 1] == end
        other_run += other.bounds[other_run + 1] == end
        count += 1
    return bounds[: count + 1], weights[:count]
