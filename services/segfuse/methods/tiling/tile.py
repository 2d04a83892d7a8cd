"""One tile: its pieces, their graph, and what it sees across its edges.

A tile is analysed with a halo of its surroundings, by rules that are the same all over the scene.
So it finds the regions that one pass over the whole scene would, and only then cuts them off.
"""

from typing import NamedTuple

import cv2
import numpy as np

from segfuse.core.adjacency import AdjacencyGraph
from segfuse.core.arrays import NONE, Bools, Bytes, Ints, Longs, group_sums
from segfuse.core.components import connected_components, label_components
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.image.pyramid import with_contrast
from segfuse.image.scene import Scene
from segfuse.image.step_edges import crisp_steps
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.evidence import Evidence, add_contrasts, graph_of
from segfuse.methods.hierarchy.leaves import find_leaves
from segfuse.methods.hierarchy.merging import choose_merges, weakest_first
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph
from segfuse.methods.nn.edge_network import predict_edges, upsample_if_small
from segfuse.methods.tiling import STRIDE
from segfuse.methods.tiling.blocks import Block
from segfuse.methods.tiling.graph import Part, PlacedGraph, Seams, moments_of
from segfuse.methods.tiling.plan import Plan, colours_of

HALO = 6 * STRIDE  # the network sees 160 pixels far, and the first merges a little further
COARSEST_EVIDENCE = 4  # pixels: a window of whole cells lies under its maps like any other
EDGES = 4
SURE = -4.0  # the logit up to which a merge may be lost within a leaf


class Window(NamedTuple):
    """A tile with its halo."""

    top: int
    left: int
    rgb: Bytes
    valid: Bools
    core: tuple[slice, slice]
    """Where the tile is in it."""


def segment_tile(scene: Scene, plan: Plan, tile: Block) -> tuple[Runs, Part | None]:
    """The tile's pieces, from 1, and their graph. It has none if no pixel has a value."""
    window = _read(scene, plan, tile)
    if not window.valid[window.core].any():
        return Runs.encode(window.valid[window.core].astype(np.int32)), None
    cells, basins, is_inside, graph = _cells(window, plan)
    regions = _merged(graph, basins, plan)

    ones = np.ones(len(graph.rag.pairs), np.int32)
    touching = AdjacencyGraph(np.ones_like(regions), graph.rag.pairs, ones)
    pieces = label_components(touching, regions * is_inside, 0)
    own = graph.contracted(pieces).without_first()
    pixels = cells.decode()
    seams = _seams(window, pixels, graph.rag, regions, pieces - 1, plan.grid.width)
    inside = Runs.encode(pixels[window.core])
    part = Part(own, own.rag.pairs, seams, int(pieces.max()))
    return relabel(inside, pieces[inside.labels]), part


def _read(scene: Scene, plan: Plan, tile: Block) -> Window:
    halo = HALO // plan.zoom
    top, left = max(tile.rows.start - halo, 0), max(tile.columns.start - halo, 0)
    bottom = min(tile.rows.stop + halo, plan.grid.height)
    right = min(tile.columns.stop + halo, plan.grid.width)
    picture = scene.window(slice(top, bottom), slice(left, right))
    valid = np.ones(picture.rgb.shape[:2], bool) if picture.valid is None else picture.valid
    spare = [(0, -side % COARSEST_EVIDENCE) for side in valid.shape]
    rgb = np.pad(with_contrast(colours_of(picture), plan.contrast), [*spare, (0, 0)], "edge")
    core = (
        slice(tile.rows.start - top, tile.rows.stop - top),
        slice(tile.columns.start - left, tile.columns.stop - left),
    )
    return Window(top, left, rgb, np.pad(valid, spare), core)


def _cells(window: Window, plan: Plan) -> tuple[Runs, Ints, Bools, PlacedGraph]:
    """The basins, cut at the tile's edge, so that sums can be taken with the halo or without.

    Returns these cells from 0, each one's basin from 1 (0 without a value), whether it is in the
    tile, and their graph.
    """
    rgb = window.rgb
    prediction = predict_edges(_as_seen(rgb, plan), plan.layers)
    step_edges = crisp_steps(rgb) * (not plan.is_dithered)
    basins = find_leaves(prediction.logits, rgb, step_edges)
    basins = basins._replace(labels=basins.labels + 1)
    if not window.valid.all():
        basins = connected_components(Runs.encode(basins.decode() * window.valid))

    codes = basins.expand(2 * basins.labels + 2)
    codes[window.core] += 1
    coded = Runs.encode(codes)
    cells = connected_components(coded)  # run for run the same
    cells = cells._replace(labels=cells.labels - 1)
    code = np.empty(cells.labels.max() + 1, np.int32)
    code[cells.labels] = coded.labels
    basin = code // 2 - 1

    rag = graph_of(cells, Evidence.of(rgb, step_edges, prediction))
    for side, other in (rag.pairs.T, rag.pairs.T[::-1]):  # the edge of the values is a frame
        lengths = rag.borders[:, column.LENGTH] * (basin[other] == 0)
        rag.regions[:, column.FRAME] += group_sums(side, lengths, basin.size)
    graph = PlacedGraph(rag, moments_of(cells, window.top, window.left))
    # A contrast is that of two whole basins.
    add_contrasts(rag._replace(regions=graph.contracted(basin).rag.regions, pairs=basin[rag.pairs]))
    return cells, basin, code % 2 == 1, graph


def _as_seen(rgb: Bytes, plan: Plan) -> Bytes:
    """At the size at which the edge network gets it."""
    if plan.zoom > 1:
        enlarged = cv2.resize(rgb, None, fx=plan.zoom, fy=plan.zoom, interpolation=cv2.INTER_CUBIC)
        rgb = np.asarray(enlarged, np.uint8)
    is_alone = max(plan.grid.height, plan.grid.width) <= plan.grid.tile_size
    return upsample_if_small(rgb) if is_alone else rgb


def _merged(cells: PlacedGraph, basins: Ints, plan: Plan) -> Ints:
    """Each cell's region after one round, from 1; 0 without a value.

    After more, regions would outgrow the halo, and two tiles would disagree on them.
    """
    graph = cells.contracted(basins).without_first()
    logits = plan.logits(graph)
    weakest = weakest_first(logits)[: np.count_nonzero(logits <= SURE)]
    _, owners = choose_merges(graph.rag, weakest, np.zeros(len(graph.moments), bool))
    regions: Ints = np.append(np.int32(0), owners + 1)[basins]
    return regions


def _seams(
    window: Window, cells: Ints, rag: RegionAdjacencyGraph, regions: Ints, pieces: Ints, width: int
) -> Seams:
    """`cells` has the cell of each pixel, and `regions` and `pieces` have those of each cell."""
    y, x, dy, dx, edges = _sides(window)
    inner, outer = cells[y, x], cells[y + dy, x + dx]
    first = (window.top + y + dy.clip(max=0)) * width + window.left + x + dx.clip(max=0)

    def keys(one: Ints, other: Ints) -> Longs:
        return np.minimum(one, other).astype(np.int64) * regions.size + np.maximum(one, other)

    known = keys(*rag.pairs.T)
    order = known.argsort()
    borders = rag.borders[order[known.searchsorted(keys(inner, outer), sorter=order)]]
    a_piece = np.zeros(regions.max() + 1, np.int64)
    a_piece[regions[inner]] = pieces[inner]
    claims = EDGES * a_piece[regions[inner]] + edges
    return Seams(
        places=2 * first + (dx != 0),
        regions=pieces[inner],
        pieces=pieces[inner],
        claims=np.where(regions[inner] == regions[outer], claims, NONE),
        sums=borders / borders[:, [column.LENGTH]],
    )


def _sides(window: Window) -> Longs:
    """`[5, side]`: a pixel (y, x) of the tile, the step (dy, dx) out of it, and which edge it is.

    Only those sides are listed that have a value on both.
    """
    ys, xs = (np.arange(each.start, each.stop) for each in window.core)
    edges = (ys[0], xs, -1, 0), (ys[-1], xs, 1, 0), (ys, xs[0], 0, -1), (ys, xs[-1], 0, 1)
    sides = np.hstack([np.broadcast_arrays(*edge, number) for number, edge in enumerate(edges)])
    y, x, dy, dx, _ = sides
    valid = np.pad(window.valid, 1)
    return sides[:, valid[y + 1, x + 1] & valid[y + dy + 1, x + dx + 1]]
