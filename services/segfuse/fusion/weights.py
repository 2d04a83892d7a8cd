"""How well each map agrees with the majority, and whether it is an outlier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bools, Doubles, Indices
from segfuse.core.label_map import LabelMap
from segfuse.fusion.likeness import likeness_table
from segfuse.inputs.kinds import FEW, has_background

PANEL = 8  # maps that all are compared with, so that the cost is linear in their number
OUTLIER_BELOW = 0.65  # of the agreement within the majority


class Reliability(NamedTuple):
    scores: Doubles
    """Each map's agreement with the majority, over that of the majority's own maps."""
    outliers: Bools

    @classmethod
    def of(cls, maps: Sequence[LabelMap], given: Doubles, threads: Threads) -> "Reliability":
        """Judge each map by the closest majority, which no minority of bad maps can pose as.

        Raters may well disagree wholly on a few objects, or find none: that is for the vote.
        """
        counts = np.array([each.foreground.size for each in maps])
        equal = cls(np.ones(len(maps)), np.zeros(len(maps), bool))
        if len(maps) < 3 or (maps[0].kind != "regions" and np.median(counts) <= FEW):
            return equal
        shares = given / given.sum()
        panel = _panel(shares)
        table = likeness_table(maps, panel.tolist(), threads)
        majority = _closest_majority(np.nan_to_num(table), shares)

        judges = (shares * majority)[panel, None] * np.isfinite(table)
        judges[np.arange(panel.size), panel] = 0
        judged = judges.any(axis=0)
        scores = np.nansum(judges * table, axis=0) / np.where(judged, judges.sum(axis=0), 1)
        peers = majority & judged
        usual = np.average(scores[peers], weights=shares[peers]) if peers.any() else 0
        if usual <= 0:  # also if one map outweighs the rest
            return equal

        reliability = np.where(judged, scores / usual, 1)
        outliers = ~majority & (reliability < OUTLIER_BELOW)
        typical = maps[int(np.argmax(reliability * peers))]
        if typical.kind != "regions" and has_background(typical):
            outliers &= counts > 0
        return cls(reliability, outliers)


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
