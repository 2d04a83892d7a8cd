"""A run of `deep`."""

from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes
from segfuse.methods.deep.backbone import backbone
from segfuse.methods.deep.context import (
    DEPTHS,
    directions,
    patch_grid,
    predict_edges_with,
    summaries,
)
from segfuse.methods.hierarchy.model import shipped
from segfuse.methods.hierarchy.run import HierarchyRun
from segfuse.methods.nn.edge_network import EdgePrediction
from segfuse.methods.nn.layers import Layers


class DeepRun(HierarchyRun):
    def _predict_edges(self, rgb: Bytes, threads: Threads) -> tuple[Layers, EdgePrediction]:
        layers = {**shipped("hierarchy"), **shipped("deep")}  # the encoder serves both
        features = backbone().features(rgb, patch_grid(*rgb.shape[:2]), DEPTHS, threads)
        prediction = predict_edges_with(summaries(features, layers), rgb, layers)
        return layers, prediction._replace(patches=tuple(directions(features[[0, -1]])))
