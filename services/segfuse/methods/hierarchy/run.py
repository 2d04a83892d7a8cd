"""A run of `hierarchy`."""

from copy import deepcopy

import cv2
import numpy as np

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes, Ints
from segfuse.core.hierarchy import DEFAULT_LEVEL, Hierarchy
from segfuse.core.linkage import pruned, ultrametric_contour_map, without_small
from segfuse.core.runs import Runs
from segfuse.image.picture import Picture
from segfuse.image.pyramid import Pyramid
from segfuse.methods.analysis import Analysis
from segfuse.methods.hierarchy import HierarchyOptions, working_side
from segfuse.methods.hierarchy.evidence import gather
from segfuse.methods.hierarchy.flat_zones import hierarchy_of_flat_zones
from segfuse.methods.hierarchy.leaves import at_size_of
from segfuse.methods.hierarchy.merging import merge
from segfuse.methods.hierarchy.model import layers_for, merge_classifier
from segfuse.methods.hierarchy.tree import hierarchy_of, redrawn
from segfuse.methods.model import load_model
from segfuse.methods.nn.edge_network import EdgePrediction, predict_edges, upsample_if_small
from segfuse.methods.segmentation import Member, Segmentation
from segfuse.methods.superpixels.pipeline import superpixels

PIXELS_PER_LEAF = 256  # at the working size: finer levels are noise, and slow to enlarge
FEWEST_LEAVES = 64  # that pruning leaves of a small image
SMALLEST_PIECE = 8  # working pixels that may break off a leaf at full size, and count as one


class HierarchyRun:
    """Its one member is made while it fuses, so it has no parts."""

    METHOD = "hierarchy"

    def __init__(self, picture: Picture, options: HierarchyOptions, device: Device = "cpu") -> None:
        self._picture, self._options, self._device = picture, options, device
        self._model = load_model(options["model"])
        self._layers = layers_for(self._model, self.METHOD)
        size = working_side(picture.rgb.shape[0], picture.rgb.shape[1], options)
        self._pyramid = Pyramid(picture, size, averaged=True)

    @property
    def parts(self) -> tuple[str, ...]:
        return ()

    def generate(self, part: str) -> tuple[Member, ...]:
        raise KeyError(part)

    def fuse(
        self, members: tuple[Member, ...], threads: Threads, progress: Progress
    ) -> Segmentation:
        progress("edges", 0.0)
        if hierarchy := hierarchy_of_flat_zones(self._picture):
            default_level = DEFAULT_LEVEL
            members = (self._member(hierarchy.cut(level=default_level)),)
            picture = deepcopy(self._picture)
            analysis = Analysis(picture, picture.rgb)
            progress("refinement", 0.0)
        else:
            rgb, default_level = self._pyramid.working, self._model.level_for(self.METHOD)
            prediction = self._predict_edges(upsample_if_small(rgb), threads)
            progress("merging", 0.0)
            leaves, graph = gather(rgb, prediction)
            rounds = merge(graph, rgb.shape[:2], merge_classifier(self._layers))
            merged = hierarchy_of(leaves, rounds)
            members = (self._member(merged.cut(level=default_level)),)
            progress("refinement", 0.0)
            hierarchy = self._at_full_size(merged)
            edges = at_size_of(rgb, prediction.logits)
            embeddings = prediction.embedding, *prediction.patches
            analysis = Analysis(deepcopy(self._picture), rgb, edges, embeddings)

        if min_area := self._options["min_area"]:
            hierarchy = without_small(hierarchy, min_area)
        regions, level = self._options["regions"], self._options["level"]
        if regions is None and level is None:
            level = default_level
        if count := self._options["superpixels"]:
            labels = superpixels(hierarchy, analysis, count, self._options["compactness"])
        else:
            labels = hierarchy.cut(regions=regions, level=level)
        contours = ultrametric_contour_map(hierarchy)
        return Segmentation(labels, contours, members, np.ones(1), (), hierarchy, analysis)

    def _member(self, labels: Ints) -> Member:
        size = self._pyramid.working.shape[1::-1]
        resized = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return Member("original", Runs.encode(np.asarray(resized, np.int32)))

    def _predict_edges(self, rgb: Bytes, threads: Threads) -> EdgePrediction:
        return predict_edges(rgb, self._layers)

    def _at_full_size(self, merged: Hierarchy) -> Hierarchy:
        pixels = merged.leaves.height * merged.leaves.width
        merged = pruned(merged, max(FEWEST_LEAVES, pixels // PIXELS_PER_LEAF))
        enlarged = self._pyramid.interpolated(merged.leaves)
        if enlarged is merged.leaves:
            return merged
        smallest = SMALLEST_PIECE * enlarged.height * enlarged.width // pixels
        return redrawn(merged, enlarged, self._picture.rgb, smallest)
