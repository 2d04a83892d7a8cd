"""The fitted part of a method: named layers, shipped as plain arrays."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from segfuse.core.arrays import Floats
from segfuse.methods.hierarchy.merging import MergeClassifier
from segfuse.methods.nn.layers import Layer, Layers, layers_of

WEIGHTS = Path(__file__).parent / "weights"


@cache
def shipped(name: str) -> Layers:
    with np.load(WEIGHTS / f"{name}.npz") as arrays:
        return layers_of(arrays)


def merge_classifier(layers: Layers) -> MergeClassifier:
    """The merge classifier: an MLP, run as 1x1 convolutions along a row of pairs."""
    return partial(
        _mlp_forward, [layers[name] for name in sorted(layers) if name.startswith("merge.")]
    )


def _mlp_forward(layers: list[Layer], features: Floats) -> Floats:
    row = features[None]
    for layer in layers:
        row = layer(row, rectify=layer is not layers[-1])
    return row[0, :, 0].copy()
