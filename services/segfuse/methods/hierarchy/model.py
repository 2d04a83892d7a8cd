"""A model's arrays as layers that the kernels run."""

from functools import lru_cache, partial

from segfuse.core.arrays import Floats
from segfuse.methods.hierarchy.merging import MergeClassifier
from segfuse.methods.model import Model
from segfuse.methods.nn.layers import Layer, Layers, layers_of


@lru_cache(8)
def layers_for(model: Model, method: str) -> Layers:
    return layers_of(model.arrays_for(method))


def merge_classifier(layers: Layers) -> MergeClassifier:
    """The merge classifier: an MLP."""
    return partial(
        _mlp_forward, [layers[name] for name in sorted(layers) if name.startswith("merge.")]
    )


def _mlp_forward(layers: list[Layer], features: Floats) -> Floats:
    for layer in layers:
        features = layer(features, rectify=layer is not layers[-1])
    return features[:, 0].copy()
