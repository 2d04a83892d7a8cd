"""Joining the parts of a block: sewing their graphs together, and merging further.

A block merges only until its graph is small enough to be joined in turn, so that none grows with
the scene's area. Regions at its edge are frozen, since their other neighbours are not yet known.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segfuse.core.adjacency import AdjacencyGraph, distinct_pairs
from segfuse.core.arrays import NONE, Bools, Floats, Indices, Ints, Longs
from segfuse.core.components import label_components
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.merging import choose_merges, round_size
from segfuse.methods.tiling.blocks import Block
from segfuse.methods.tiling.graph import Part, PlacedGraph, Seams
from segfuse.methods.tiling.tile import EDGES

# A block passes on so many regions, and more for its edge, where they cannot merge.
REGIONS_KEPT, KEPT_PER_EDGE_PIXEL = 20_000, 0.25
LEAST_PROGRESS = 0.02  # of the regions in a round: fewer merge when most wait for frozen ones


class Merges(NamedTuple):
    """In the order in which they were made."""

    contacts: Ints
    """`[merge, 2]`: two pieces that touch, one of each region."""
    logits: Floats


def join(block: Block, parts: Iterable[Part], is_root: bool) -> tuple[Merges, Part] | None:
    """The merges that a block makes, and what is left. None if it has no parts with values.

    Pieces are numbered on from part to part. Parts that are loaded on demand are soon freed.
    """
    if (part := _side_by_side(list(parts))) is None:
        return None
    part, sewn = _sewn(part)
    made = [Merges(sewn, np.full(len(sewn), -np.inf, np.float32))]
    edge = 2 * (len(block.rows) + len(block.columns))
    most = 1 if is_root else REGIONS_KEPT + KEPT_PER_EDGE_PIXEL * edge
    waiting = part.seams.regions
    while (count := len(part.graph.moments)) > most and len(part.contacts):
        frozen = np.zeros(count, bool)
        frozen[waiting] = True
        pairs, logits = part.graph.rag.pairs, part.graph.logits()
        weakest = _weakest(logits, ~np.logical_or(*frozen[pairs.T]), count)
        if waiting.size:
            _spread(frozen, pairs[weakest])
        merged, owners = choose_merges(part.graph.rag, weakest, frozen)
        made.append(Merges(part.contacts[merged], logits[merged]))
        part, waiting = _contracted(part, owners), owners[frozen]
        if not is_root and merged.size < LEAST_PROGRESS * count:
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


def _weakest(logits: Floats, is_free: Bools, regions: int) -> Indices:
    """A round's borders. Frozen ones count for nothing, but make their regions wait."""
    order = np.argsort(logits, kind="stable")
    wanted = round_size(regions, int(np.count_nonzero(is_free)))
    return order[: is_free[order].cumsum().searchsorted(wanted) + 1]


def _spread(frozen: Bools, weakest_first: Ints) -> None:
    """Freeze the regions that would best join a frozen one.

    If they grew instead, the frozen would later lie as specks between them, in a line.
    """
    sides = weakest_first.ravel()
    regions, best = np.unique(sides, return_index=True)
    frozen[regions] |= frozen[sides[best ^ 1]]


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
    return Part(graph, part.contacts[longest % len(pairs)], seams, part.piece_count)
