"""A run of `hierarchy`."""

import math
from functools import cached_property

import numpy as np

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import ALONE, Threads
from segfuse.core.arrays import Bytes, Ints
from segfuse.core.hierarchy import DEFAULT_LEVEL, Hierarchy
from segfuse.core.linkage import pruned, without_small
from segfuse.image.picture import Picture
from segfuse.image.pyramid import Pyramid, resized
from segfuse.image.step_edges import find_step_edges
from segfuse.methods.analysis import Analysis
from segfuse.methods.hierarchy import HierarchyOptions, capped_scale, working_side
from segfuse.methods.hierarchy.consensus import consensus
from segfuse.methods.hierarchy.evidence import gather
from segfuse.methods.hierarchy.flat_zones import hierarchy_of_flat_zones
from segfuse.methods.hierarchy.leaves import at_size_of
from segfuse.methods.hierarchy.members import (
    cut_in_shape,
    hierarchy_in,
    mean_logits,
    member_of,
)
from segfuse.methods.hierarchy.merging import merge
from segfuse.methods.hierarchy.model import layers_for, merge_classifier
from segfuse.methods.hierarchy.tree import hierarchy_of, redrawn
from segfuse.methods.hierarchy.views import VIEWS
from segfuse.methods.model import load_model
from segfuse.methods.nn.edge_network import EdgePrediction, predict_edges, upsample_if_small
from segfuse.methods.segmentation import Member, Segmentation
from segfuse.methods.superpixels.pipeline import superpixels

PIXELS_PER_LEAF = 256  # at the working size: finer levels are noise, and slow to enlarge
DENSEST = 8  # times as many
FEWEST_LEAVES = 64  # that pruning leaves of a small image
SMALLEST_PIECE = 8  # working pixels that may break off a leaf at full size, and count as one


class HierarchyRun:
    """Each view but the original is a part of the ensemble.

    The original is analysed in `fuse`, which needs its embeddings: they are too large to store.
    """

    METHOD = "hierarchy"
    MOST_SCALE = math.inf

    def __init__(self, picture: Picture, options: HierarchyOptions, device: Device = "cpu") -> None:
        self._picture, self._options, self._device = picture, options, device
        self._model = load_model(options["model"])
        self._layers = layers_for(self._model, self.METHOD)
        self._level = self._model.level_for(self.METHOD)
        side = working_side(picture.rgb.shape[0], picture.rgb.shape[1], options)
        self._pyramid = Pyramid(picture, side, averaged=True)
        self._views = {view.name: view for view in VIEWS[1 : options["views"]]}

    @property
    def parts(self) -> tuple[str, ...]:
        return () if self._flat_zones else tuple(self._views)

    def generate(self, part: str) -> tuple[Member, ...]:
        view, working = self._views[part], self._pyramid.working
        rgb = self._scaled(min(view.scale, self.MOST_SCALE))
        # The run's own threads are busy with the other views.
        seen = self._predict_edges(view.turned(upsample_if_small(rgb)), ALONE)
        logits, embedding, *backbone = map(
            view.turned_back, (seen.logits, seen.embedding, *seen.backbone)
        )
        prediction = EdgePrediction(logits, embedding, tuple(backbone))
        tree = self._merged(rgb, find_step_edges(rgb), prediction, ALONE)
        return (member_of(part, self._pruned(tree), logits, self._level, working.shape),)

    def fuse(
        self, members: tuple[Member, ...], threads: Threads, progress: Progress
    ) -> Segmentation:
        progress("edges", 0.0)
        rgb, prediction = self._pyramid.working, None
        if original := self._flat_zones:
            progress("refinement", 0.0)
            hierarchy, default_level = original, DEFAULT_LEVEL
        else:
            prediction, step_edges = threads.both(
                lambda: self._predict_edges(upsample_if_small(rgb), threads),
                lambda: find_step_edges(rgb),
            )
            progress("merging", 0.0)
            if members:
                prediction = prediction._replace(logits=mean_logits(prediction.logits, members))
            merged = original = self._merged(rgb, step_edges, prediction, threads)
            if members:
                merged = consensus(original, [hierarchy_in(member) for member in members])
            progress("refinement", 0.0)
            hierarchy, default_level = self._at_full_size(self._pruned(merged)), self._level
        if min_area := self._options["min_area"]:
            hierarchy = without_small(hierarchy, min_area)

        analysis = self._analysis(prediction)
        labels = self._labels(hierarchy, default_level, analysis)
        cut = cut_in_shape(original, default_level, rgb.shape)
        members = (Member(VIEWS[0].name, cut), *members)
        return Segmentation(labels, None, members, np.ones(len(members)), (), hierarchy, analysis)

    def _analysis(self, prediction: EdgePrediction | None) -> Analysis:
        rgb, picture = self._pyramid.working, self._picture
        selection = self._model.card.selection
        if prediction is None:
            return Analysis(picture, picture.rgb, selection)
        embeddings = prediction.embedding, *prediction.patches
        return Analysis(picture, rgb, selection, at_size_of(rgb, prediction.logits), embeddings)

    def _labels(self, hierarchy: Hierarchy, default_level: float, analysis: Analysis) -> Ints:
        if count := self._options["superpixels"]:
            return superpixels(hierarchy, analysis, count, self._options["compactness"])
        regions, level = self._options["regions"], self._options["level"]
        if regions is None and level is None:
            level = default_level
        return hierarchy.cut(regions=regions, level=level)

    @cached_property
    def _flat_zones(self) -> Hierarchy | None:
        return hierarchy_of_flat_zones(self._picture)

    def _scaled(self, scale: float) -> Bytes:
        """The working image at another size. A larger one shows what more the picture has."""
        rgb = self._pyramid.working
        scale = capped_scale(scale, rgb.shape[0] * rgb.shape[1])
        shape = tuple(max(1, round(side * scale)) for side in rgb.shape[:2])
        if scale > 1 and rgb.shape != self._picture.rgb.shape:
            rgb = Pyramid(self._picture, max(shape), averaged=True).working
        return resized(rgb, shape)

    def _predict_edges(self, rgb: Bytes, threads: Threads) -> EdgePrediction:
        return predict_edges(rgb, self._layers, threads=threads)

    def _merged(
        self, rgb: Bytes, step_edges: Bytes, prediction: EdgePrediction, threads: Threads
    ) -> Hierarchy:
        leaves, graph = gather(rgb, step_edges, prediction, threads)
        return hierarchy_of(leaves, merge(graph, leaves.shape, merge_classifier(self._layers)))

    def _pruned(self, tree: Hierarchy) -> Hierarchy:
        """A model of small, dense objects keeps more leaves, so that its default cut is whole."""
        usual = math.prod(self._pyramid.working.shape[:2]) // PIXELS_PER_LEAF
        needed = min(2 * int(np.count_nonzero(tree.heights > self._level)), DENSEST * usual)
        return pruned(tree, max(FEWEST_LEAVES, usual, needed))

    def _at_full_size(self, merged: Hierarchy) -> Hierarchy:
        pixels = merged.leaves.height * merged.leaves.width
        enlarged = self._pyramid.interpolated(merged.leaves)
        if enlarged is merged.leaves:
            return merged
        smallest = SMALLEST_PIECE * enlarged.height * enlarged.width // pixels
        return redrawn(merged, enlarged, self._picture.rgb, smallest)
