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
from segfuse.methods.hierarchy.run import HierarchyRun
from segfuse.methods.nn.edge_network import EdgePrediction


class DeepRun(HierarchyRun):
    METHOD = "deep"
    MOST_SCALE = 1.25  # attention takes the square of the area

    def _predict_edges(self, rgb: Bytes, threads: Threads) -> EdgePrediction:
        grid = patch_grid(*rgb.shape[:2])
        features = backbone(self._device).features(rgb, grid, DEPTHS, threads)
        summarised = summaries(features, self._layers)
        prediction = predict_edges_with(summarised, rgb, self._layers, threads)
        return prediction._replace(patches=tuple(directions(features[[0, -1]])))
