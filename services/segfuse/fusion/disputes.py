"""Dividing the pixels on which a fusion's inputs differ into disputes, each to be decided at once.

Together those pixels form one web along the boundaries. A single input's fall apart wherever its
outline crosses that of the consensus, so disputes grow from each input's own pieces.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from segfuse.core.adjacency import run_graph
from segfuse.core.arrays import NONE, Bools, Doubles, Indices, Ints, Longs, group_argmax, group_sums
from segfuse.core.components import label_components
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.properties import bounding_boxes
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs, common_bounds
from segfuse.fusion.review import Dispute, Review, unused_ids

MOST_DISPUTES = 1_000
SLIVER_AREA, SLIVER_SHARE = 16, 0.02  # a sliver is under both: pixels, and of the largest dispute


def find_review(
    fused: LabelMap, maps: Sequence[LabelMap], partners: Sequence[Indices], weights: Doubles
) -> Review:
    """`partners` has, for each map, its segment that agrees with each of the consensus, or -1."""
    versions = list(maps if fused.has_class_ids else _in_fused_ids(fused, maps, partners))
    common = _common_runs(fused, versions)
    voters = [each for each, weight in zip(versions, weights, strict=True) if weight]
    find_pieces = _objects if fused.kind == "instances" else _connected_pieces
    pieces = list(find_pieces(fused, voters))  # void wherever an input agrees with the consensus
    groups = _joined(pieces, common)

    against = np.zeros(groups.size)
    for each, weight in zip(pieces, weights[weights != 0], strict=True):
        against[_covered(each, common)[0]] += weight
    stakes = group_sums(groups, against * common.lengths)
    areas = group_sums(groups, (against > 0) * common.lengths)
    stakes[areas < min(SLIVER_AREA, SLIVER_SHARE * areas.max())] = 0
    ranked = np.argsort(-stakes, kind="stable")[: min(np.count_nonzero(stakes), MOST_DISPUTES)]
    numbers = np.zeros(stakes.size, np.int32)
    numbers[ranked] = np.arange(ranked.size) + 1
    return Review(versions, relabel(common, numbers[groups]))


def describe_disputes(fused: LabelMap, review: Review) -> tuple[Dispute, ...]:
    """In the order of their numbers."""
    common = _common_runs(fused, review.versions)
    numbers, lengths = review.places.labels_within(common.bounds), common.lengths
    areas = group_sums(numbers, lengths)
    departed = [
        group_sums(numbers, lengths * _departures(fused, common, each)[0])[1:] / areas[1:]
        for each in review.versions
    ]
    slices = _commonest(numbers, common.bounds[:-1] // (common.height * common.width), lengths)
    columns = zip(
        fused.ids[_commonest(numbers, common.labels, lengths)[1:]].tolist(),
        areas[1:].astype(int).tolist(),
        map(tuple, bounding_boxes(LabelMap.numbered(common._replace(labels=numbers)))[1:].tolist()),
        [z if common.depth else None for z in slices[1:].tolist()],
        map(tuple, np.transpose(departed).round(4).tolist()),
        strict=True,
    )
    return tuple(Dispute(*row) for row in columns)


def _in_fused_ids(
    fused: LabelMap, maps: Sequence[LabelMap], partners: Sequence[Indices]
) -> Iterator[LabelMap]:
    sizes = [each.ids.size for each in maps]
    spare = np.split(unused_ids(fused, sum(sizes)), np.cumsum(sizes)[:-1])
    for each, agreeing, ids in zip(maps, partners, spare, strict=True):
        is_matched = (agreeing != NONE) & ((fused.ids != 0) | (fused.kind == "regions"))
        ids[agreeing[is_matched]] = fused.ids[is_matched]
        if fused.kind == "instances":
            ids[each.ids == 0] = 0
        ids[VOID] = each.ids[VOID]
        yield replace(each, dtype=fused.dtype).with_ids(ids)


def _common_runs(fused: LabelMap, versions: Sequence[LabelMap]) -> Runs:
    """The consensus, in runs that none of the maps cuts."""
    bounds = common_bounds([each.runs for each in (fused, *versions)])
    return fused.runs._replace(bounds=bounds, labels=fused.runs.labels_within(bounds))


def _departures(fused: LabelMap, common: Runs, version: LabelMap) -> tuple[Bools, Longs]:
    """For each common run, whether the version gives it another id, and the id that it gives."""
    segments = version.runs.labels_within(common.bounds)
    ids = version.ids[segments]
    return (segments != VOID) & (ids != fused.ids[common.labels]), ids


def _connected_pieces(fused: LabelMap, versions: Sequence[LabelMap]) -> Iterator[LabelMap]:
    """None crosses a boundary of the consensus."""
    count = 0
    for version in versions:
        both = _common_runs(fused, [version])
        departs, _ = _departures(fused, both, version)
        pieces = label_components(run_graph(both), (both.labels + 1) * departs, 0)
        numbers = np.arange(pieces.max() + 1) + count
        yield LabelMap(relabel(both, pieces), numbers)
        count = numbers[-1]


def _objects(fused: LabelMap, versions: Sequence[LabelMap]) -> Iterator[LabelMap]:
    """An object is one piece for all inputs, together with the background that they add to it."""
    known = np.unique(np.concat([each.ids for each in (fused, *versions)]))
    for version in versions:
        both = _common_runs(fused, [version])
        (departs, ids), own = _departures(fused, both, version), fused.ids[both.labels]
        objects = known.searchsorted(np.where(own != 0, own, ids)) + 1
        yield LabelMap.of_runs(both.shape, both.bounds, objects * departs, void=0)


def _covered(pieces: LabelMap, common: Runs) -> tuple[Indices, Ints]:
    """The common runs that lie in some piece, and the segment of each."""
    segments = pieces.runs.labels_within(common.bounds)
    runs = np.flatnonzero(segments != VOID)
    return runs, segments[runs]


def _joined(inputs: Sequence[LabelMap], common: Runs) -> Indices:
    """Each common run's group, or 0, from each input's pieces.

    A run goes to the largest piece that covers it. A piece that has so lost most of its pixels to
    one other follows them.
    """
    lengths = common.lengths
    leaders, largest = np.zeros(lengths.size, np.intp), np.zeros(lengths.size)
    for pieces in inputs:
        runs, own = _covered(pieces, common)
        wins = pieces.areas[own] > largest[runs]
        runs, own = runs[wins], own[wins]
        leaders[runs], largest[runs] = pieces.ids[own], pieces.areas[own]

    sizes = np.zeros(leaders.max() + 1)
    np.maximum.at(sizes, leaders, largest)
    ranks = np.argsort(-sizes, kind="stable").argsort()
    parents = np.arange(ranks.size)
    for pieces in inputs:
        runs, own = _covered(pieces, common)
        found, own = pieces.ids[1:], own - 1
        main = _commonest(own, leaders[runs], lengths[runs])
        lost = group_sums(own, lengths[runs] * (leaders[runs] == main[own]))
        follows = (2 * lost > pieces.areas[1:]) & (found < ranks.size)
        follows[follows] = ranks[main[follows]] < ranks[found[follows]]  # so there is no cycle
        parents[found[follows]] = main[follows]
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return parents[leaders]


def _commonest(groups: Ints | Indices, values: Ints | Indices, lengths: Ints) -> Indices:
    """For each group from 0, the value that most of its pixels have."""
    size = np.int64(values.max(initial=0)) + 1
    pairs, pair = np.unique(groups * size + values, return_inverse=True)
    best = pairs[group_argmax(pairs // size, group_sums(pair, lengths))]
    commonest = np.zeros(groups.max(initial=-1) + 1, np.intp)
    commonest[best // size] = best % size
    return commonest
