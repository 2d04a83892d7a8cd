"""The steps as work on a store: each reads and writes only blobs, and counts once it is whole."""

from collections.abc import Iterable, Iterator

import numpy as np

from segfuse.core.arrays import group_sums
from segfuse.core.label_map import VOID
from segfuse.image.scene import Scene
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph
from segfuse.methods.hierarchy.tree import merge_heights
from segfuse.methods.segmentation import Origin
from segfuse.methods.tiling import LEVEL_SHARE, SceneOptions
from segfuse.methods.tiling.blocks import Block
from segfuse.methods.tiling.graph import Part, PlacedGraph, Seams
from segfuse.methods.tiling.join import join
from segfuse.methods.tiling.plan import Plan
from segfuse.methods.tiling.result import SceneSegmentation
from segfuse.methods.tiling.store import Store
from segfuse.methods.tiling.tile import SURE, segment_tile
from segfuse.methods.tiling.tree import SceneTree


def do_block(scene: Scene, plan: Plan, store: Store, block: Block) -> None:
    """Segment a tile, or join a block whose parts are done. Only a tile reads the scene."""
    if store.has(block, "part"):
        return
    inner, whole = plan.grid.parts(block), None
    if block.level == 0:
        pieces, whole = segment_tile(scene, plan, block)
        store.put_pieces(block, pieces)
    elif joined := join(plan, block, _parts(store, inner)):
        merges, whole = joined
        store.put(block, "merges", *merges)
    _put_part(store, block, whole)
    for each in inner:  # their graphs are most of the bytes
        store.drop(each, "part")


def pending(plan: Plan, store: Store, block: Block) -> list[Block]:
    """What remains to be done for a block, in an order in which it can be."""
    if store.has(block, "part"):
        return []
    return [
        *(each for part in plan.grid.parts(block) for each in pending(plan, store, part)),
        block,
    ]


def result_of(plan: Plan, store: Store, origin: Origin, options: SceneOptions) -> SceneSegmentation:
    """The cut that the options ask for, once the root is done."""
    regions, level = options["regions"], options["level"]
    if regions is None and level is None:
        is_own = bool(plan.model.card.started_from)  # its level was picked on such images
        level = plan.model.level_for("hierarchy") * (1 if is_own else LEVEL_SHARE)
    return SceneSegmentation(tree_of(plan, store), origin, regions, level, options["min_area"])


def tree_of(plan: Plan, store: Store) -> SceneTree:
    """All blocks' merges, once the root is done."""
    grid, starts, count = plan.grid, {}, 0
    areas, contacts = [np.zeros(1, np.int32)], [np.empty((0, 2), np.int32)]
    logits = [np.empty(0, np.float32)]
    for block in grid.walk(grid.root):
        if block.level == 0:
            pieces, starts[block] = store.pieces(block), count
            areas.append(group_sums(pieces.labels, pieces.lengths)[VOID + 1 :].astype(np.int32))
            count += areas[-1].size
            continue
        starts[block] = starts[grid.parts(block)[0]]
        if store.has(block, "merges"):
            own_contacts, own_logits = store.get(block, "merges")
            contacts.append(own_contacts + starts[block] + 1)
            logits.append(own_logits)

    joined = np.concatenate(contacts)
    heights = merge_heights(joined, np.concatenate(logits), count + 1)
    # What the tiles would have merged had they gone on, and so whatever a seam has left over.
    finest = 1 / (1 + np.exp(-SURE))
    return SceneTree(grid, store, starts, np.concatenate(areas), joined, heights, float(finest))


def _put_part(store: Store, block: Block, part: Part | None) -> None:
    if part is None:
        store.put(block, "part")
    else:
        (rag, moments), contacts, seams, piece_count = part
        store.put(block, "part", moments, contacts, piece_count, *seams, *rag)


def _parts(store: Store, blocks: Iterable[Block]) -> Iterator[Part]:
    """Of those that have one."""
    for arrays in filter(None, (store.get(block, "part") for block in blocks)):
        moments, contacts, piece_count, *seams, regions, pairs, borders, starts = arrays
        rag = RegionAdjacencyGraph(regions, pairs, borders, starts)
        yield Part(PlacedGraph(rag, moments), contacts, Seams(*seams), int(piece_count))
