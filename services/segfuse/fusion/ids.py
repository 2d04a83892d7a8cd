"""Ids for the regions of a consensus: the inputs' own wherever they agree on one."""

from collections.abc import Sequence

import numpy as np

from segfuse.core.adjacency import run_graph
from segfuse.core.arrays import NONE, Doubles, Longs, group_sums
from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs

MAJORITY = 0.5 + 1e-9


def with_input_ids(
    fused: Runs, maps: Sequence[LabelMap], weights: Doubles, background: int = NONE
) -> LabelMap:
    """A region keeps the id that has most of its votes, unless a larger neighbour keeps it too.

    The others get the lowest free ids from 1, in reading order. Among instances, the region
    `background` has 0, and no other.
    """
    regions, void = LabelMap.numbered(fused), maps[0].void
    ids, kept = np.zeros(regions.ids.size, np.int64), np.zeros(regions.ids.size, bool)
    tables = [ContingencyTable.of(regions, each) for each in maps]
    claimants, claims = _claims(tables, maps, weights)
    if maps[0].kind == "instances":
        is_object = (claims != 0) & (claimants != background)
        claimants, claims = claimants[is_object], claims[is_object]
        kept[background : background + 1] = void != 0
    ids[claimants], kept[claimants] = claims, True
    if np.unique(claims).size < claims.size:
        pairs = fused.labels[run_graph(fused).pairs]
        first, second = np.sort(pairs, axis=1).T
        rivals = (first != second) & kept[first] & kept[second] & (ids[first] == ids[second])
        # Where no map votes on both, nobody drew the line between them.
        votes = np.array([table.first_areas > 0 for table in tables])
        rivals[rivals] = (votes[:, first[rivals]] & votes[:, second[rivals]]).any(axis=0)
        areas = regions.areas
        kept[np.where(areas[first] < areas[second], first, second)[rivals]] = False

    present, firsts = np.unique(fused.labels, return_index=True)
    present = present[firsts.argsort()]
    present = present[present != VOID]
    nameless = present[~kept[present]]
    free = np.setdiff1d(np.arange(1, present.size + 2), np.append(ids[kept], void or 0))
    ids[nameless] = free[: nameless.size]

    used = np.unique(ids[present])
    numbers = np.append(VOID, used.searchsorted(ids[1:]) + 1).astype(np.int32)
    return LabelMap(relabel(fused, numbers[fused.labels]), np.append(void or 0, used), void)


def _claims(
    tables: Sequence[ContingencyTable], maps: Sequence[LabelMap], weights: Doubles
) -> tuple[Longs, Longs]:
    """The regions in which one id has a majority of the weighted pixels, and those ids."""
    region = np.concatenate([table.first for table in tables])
    votes = np.concatenate([t.shared * weight for t, weight in zip(tables, weights, strict=True)])
    given = np.concatenate([each.ids[t.second] for t, each in zip(tables, maps, strict=True)])
    ids, choice = np.unique(given, return_inverse=True)
    pairs, pair = np.unique(region * ids.size + choice, return_inverse=True)
    claimants, claims = np.divmod(pairs, max(ids.size, 1))
    won = group_sums(pair, votes) > MAJORITY * group_sums(region, votes)[claimants]
    return claimants[won], ids[claims[won]]
