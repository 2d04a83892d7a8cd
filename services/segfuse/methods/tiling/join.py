"""Joining the parts of a block: sewing their graphs together, and merging further.

Two regions merge when each is the other's best neighbour. That is decided by their surroundings
alone, so a block makes the merges that the whole scene would. Regions at its edge wait for their
unknown neighbours, and whichever would best join one of them waits too: no seam is left.

A block merges only until its graph is small enough to be joined in turn, so that none grows with
the scene's area.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segfuse.core.adjacency import AdjacencyGraph, distinct_pairs
from segfuse.core.arrays import NONE, Bools, Floats, Indices, Ints, Longs
from segfuse.core.components import label_components
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.merging import choose_merges
from segfuse.methods.tiling.blocks import Block
from segfuse.methods.tiling.graph import Part, PlacedGraph, Seams
from segfuse.methods.tiling.plan import Plan
from segfuse.methods.tiling.tile import EDGES

# A block passes on so many regions, and more for its edge, where they cannot merge.
REGIONS_KEPT, KEPT_PER_EDGE_PIXEL = 20_000, 0.25
LEAST_PROGRESS = 0.02  # of the regions in a round, below which the next best borders count too
LEAST_TOLERANCE, MOST_TOLERANCE = 1 / 32, 64  # in logits


class Merges(NamedTuple):
    """In the order in which they were made."""

    contacts: Ints
    """`[merge, 2]`: two pieces that touch, one of each region."""
    logits: Floats


def join(plan: Plan, block: Block, parts: Iterable[Part]) -> tuple[Merges, Part] | None:
    """The merges that a block makes, and what is left. None if it has no parts with values.

    Pieces are numbered on from part to part. Parts that are loaded on demand are soon freed.
    """
    if (part := _side_by_side(list(parts))) is None:
        return None
    part, sewn = _sewn(part)
    made = [Merges(sewn, np.full(len(sewn), -np.inf, np.float32))]
    edge = 2 * (len(block.rows) + len(block.columns))
    is_root = block == plan.grid.root
    most = 1 if is_root else REGIONS_KEPT + KEPT_PER_EDGE_PIXEL * edge
    tolerance = 0.0
    while (count := len(part.graph.moments)) > most and len(part.contacts):
        frozen = np.zeros(count, bool)
        frozen[part.seams.regions] = True
        rag, logits = part.graph.rag, plan.logits(part.graph)
        merged, owners = choose_merges(rag, _mutually_best(rag.pairs, logits, tolerance), frozen)
        made.append(Merges(part.contacts[merged], logits[merged]))
        part = _contracted(part, owners)
        # A sea would take its thousand islands one in each round, or wait with them all.
        if merged.size >= LEAST_PROGRESS * count:
            tolerance = tolerance / 2 if tolerance > LEAST_TOLERANCE else 0.0
        elif tolerance < MOST_TOLERANCE:
            tolerance = max(2 * tolerance, LEAST_TOLERANCE)
        elif not is_root:
            break
    return Merges(*map(np.concatenate, zip(*made, strict=True))), part


def _side_by_side(parts: Sequence[Part]) -> Part | None:
    """One part with all their regions, and all their seams still open."""
    if not parts:
        return None
    regions, pieces, pairs, contacts, seams = 0, 0, [], [], []
    for part in parts:
        pairs.append(part.graph.rag.pairs + regions)
        contacts.append(part.contacts + pieces)
        places, own_regions, own_pieces, claims, sums = part.seams
        claims = np.where(claims == NONE, NONE, claims + EDGES * pieces)
        seams.append(Seams(places, own_regions + regions, own_pieces + pieces, claims, sums))
        regions, pieces = regions + len(part.graph.moments), pieces + part.piece_count
    rag = parts[0].graph.rag._replace(
        regions=np.concatenate([part.graph.rag.regions for part in parts]),
        pairs=np.concatenate(pairs),
        borders=np.concatenate([part.graph.rag.borders for part in parts]),
    )
    graph = PlacedGraph(rag, np.concatenate([part.graph.moments for part in parts]))
    joined = Seams(*map(np.concatenate, zip(*seams, strict=True)))
    return Part(graph, np.concatenate(contacts), joined, pieces)


def _sewn(part: Part) -> tuple[Part, Ints]:
    """Close the seams that have both their sides. Also gives the pieces that were one region."""
    seams, rag = part.seams, part.graph.rag
    order = np.argsort(seams.places, kind="stable")
    twins = np.flatnonzero(np.diff(seams.places[order]) == 0)
    sides = np.column_stack([order[twins], order[twins + 1]])
    is_open = np.ones(order.size, bool)
    is_open[sides] = False

    same = sides[_agree(seams.claims[sides])]
    ones = np.ones(len(rag.regions), np.int32)
    links = AdjacencyGraph(ones, seams.regions[same], np.ones(len(same), np.int32))
    owners = label_components(links, ones, 0) - 1
    rag = rag._replace(
        pairs=np.concatenate([rag.pairs, seams.regions[sides]]),
        borders=np.concatenate([rag.borders, seams.sums[sides].mean(axis=1)]),
    )
    closed = Part(
        part.graph._replace(rag=rag),
        np.concatenate([part.contacts, seams.pieces[sides]]),
        Seams._make(each[is_open] for each in seams),
        part.piece_count,
    )
    return _contracted(closed, owners), distinct_pairs(seams.pieces[same], part.piece_count)[0]


def _agree(claims: Longs) -> Bools:
    """Whether the two tiles mean the same region at each side: most of the seam of both is shared.

    Tiles may draw a contour a pixel apart, and that pixel must not join the regions beside it.
    """

    def count(rows: Longs) -> Indices:
        _, which, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
        return counts[which]

    longer = np.maximum(count(claims[:, 0]), count(claims[:, 1]))
    agreed: Bools = (claims != NONE).all(axis=1) & (2 * count(claims) > longer)
    return agreed


def _mutually_best(pairs: Ints, logits: Floats, tolerance: float) -> Indices:
    """The borders that are the weakest of both their regions, or nearly. Weakest first."""
    best = np.full(pairs.max() + 1, np.inf, np.float32)
    for side in pairs.T:
        np.minimum.at(best, side, logits)
    is_worse = logits > np.minimum(*best[pairs.T]) + tolerance  # not NaN, so that rounds end
    found = np.flatnonzero(~is_worse)
    return found[np.argsort(logits[found], kind="stable")]


def _contracted(part: Part, owners: Ints) -> Part:
    """Borders that become one keep the contact of the longest."""
    rag, graph = part.graph.rag, part.graph.contracted(owners)
    pairs = owners[rag.pairs]
    kept = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
    _, which = distinct_pairs(pairs[kept], owners.size)  # numbered as `contract` numbers them
    ranks = rag.borders[kept, column.LENGTH].astype(np.int64) * len(pairs) + kept
    longest = np.zeros(len(graph.rag.pairs), np.int64)
    np.maximum.at(longest, which, ranks)
    seams = part.seams._replace(regions=owners[part.seams.regions])
    return _unfinished(Part(graph, part.contacts[longest % len(pairs)], seams, part.piece_count))


def _unfinished(part: Part) -> Part:
    """Without the regions that are whole islands, of which a mask may leave millions."""
    kept = np.zeros(len(part.graph.moments), bool)
    kept[part.graph.rag.pairs] = kept[part.seams.regions] = True
    if kept.all():
        return part
    numbers = np.cumsum(kept, dtype=np.int32) - 1
    seams = part.seams._replace(regions=numbers[part.seams.regions])
    return part._replace(graph=part.graph.only(kept), seams=seams)
