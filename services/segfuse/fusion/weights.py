"""Each map's weight in a fusion: how reliable it is, and whether it is an outlier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import Bools, Doubles, Indices, group_argmax
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import LabelMap
from segfuse.fusion.agreement import agreement_table, cohen_kappa, nested_information

PANEL = 8  # maps that all are compared with, so that the cost is linear in their number
OUTLIER_BELOW = 0.65  # of the agreement within the majority
# On nearly empty maps, one instance more or less ruins any agreement that allows for chance.
LEAST_DIFFERENCE = 0.1  # share of the pixels, for an outlier
LEAST_AGREEMENT = 0.1  # within a majority that is fit to judge


class Reliability(NamedTuple):
    scores: Doubles
    """Each map's agreement with the majority, over that of the majority's own maps."""
    outliers: Bools

    @classmethod
    def of(cls, maps: Sequence[LabelMap], given: Doubles, by_id: bool) -> "Reliability":
        """Judge each map by the closest majority, which no minority of bad maps can pose as."""
        shares = given / given.sum()
        panel = _panel(shares)
        table = agreement_table(maps, panel.tolist(), cohen_kappa if by_id else nested_information)
        majority = _closest_majority(np.nan_to_num(table), shares)

        judges = (shares * majority)[panel, None] * np.isfinite(table)
        judges[np.arange(panel.size), panel] = 0
        judged = judges.any(axis=0)
        scores = np.nansum(judges * table, axis=0) / np.where(judged, judges.sum(axis=0), 1)
        peers = majority & judged
        usual = np.average(scores[peers], weights=shares[peers]) if peers.any() else 0
        if usual < LEAST_AGREEMENT:  # also if one map outweighs the rest
            return cls(np.ones(len(maps)), np.zeros(len(maps), bool))

        reliability = np.where(judged, scores / usual, 1)
        outliers = ~majority & (reliability < OUTLIER_BELOW)
        typical = maps[int(np.argmax(reliability * peers))]
        for index in np.flatnonzero(outliers).tolist():
            outliers[index] = _difference(typical, maps[index], by_id) >= LEAST_DIFFERENCE
        return cls(reliability, outliers)

    def weights(self, given: Doubles, graded: bool) -> Doubles:
        """The given weights, by reliability if graded, and 0 for outliers. Their mean is 1."""
        weights = given * ~self.outliers * (self.scores.clip(OUTLIER_BELOW) if graded else 1)
        scaled: Doubles = weights / weights.mean()
        return scaled

    def best_first(self, weights: Doubles) -> Indices:
        """The maps that have any weight, by weight and then by reliability."""
        return np.lexsort((-self.scores, -weights))[: np.count_nonzero(weights)]


def _panel(shares: Doubles) -> Indices:
    """A draw by weight: any regular choice could fall in step with the order of the maps."""
    count = min(PANEL, int(np.count_nonzero(shares)))
    return np.sort(np.random.default_rng(0).choice(shares.size, count, replace=False, p=shares))


def _closest_majority(table: Doubles, shares: Doubles) -> Bools:
    """The maps with over half of the weight that lie closest around one of the table's rows."""
    nearest_first = np.argsort(-table, axis=1, kind="stable")
    last = (shares[nearest_first].cumsum(axis=1) > 0.5 + 1e-9).argmax(axis=1)
    rows = np.arange(len(table))
    radii = table[rows, nearest_first[rows, last]]
    # A radius is often that of two rows, one at each end of it.
    centre = np.lexsort((table @ shares, radii))[-1]
    return np.asarray(table[centre] >= radii[centre])


def _difference(one: LabelMap, other: LabelMap, by_id: bool) -> float:
    """The share of the pixels with another id, or outside their region's best match."""
    table = ContingencyTable.of(one, other)
    if by_id:
        alike = table.shared[one.ids[table.first] == other.ids[table.second]].sum()
    else:
        sides = table.first, table.second
        alike = min(table.shared[group_argmax(side, table.shared)].sum() for side in sides)
    return float(1 - alike / max(table.shared.sum(), 1))
