"""Two small networks: one finds the object among the regions, and one draws it on a grid.

They run in NumPy, since the API answers prompts and loads no kernels. training/ has their twins.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segfuse.core.arrays import Floats, Ints

WEIGHTS = Path(__file__).parents[1] / "hierarchy" / "weights" / "selection.npz"
BLOCKS = 5
SCALES = 4
LEAST_GATE = 1e-4

Weights = Mapping[str, Floats]


@cache
def shipped() -> Weights:
    with np.load(WEIGHTS) as arrays:
        return {name: array.astype(np.float32) for name, array in arrays.items()}


def attention_of(relations: Floats, weights: Weights) -> Floats:
    """`[head, region, region]`: whom each region listens to. No prompt changes it."""
    scores = np.tensordot(weights["attention"], relations, 1)
    scores -= scores.max(axis=2, keepdims=True)
    np.exp(scores.clip(-30, out=scores), out=scores)  # smaller floats are slow to multiply
    return scores / scores.sum(axis=2, keepdims=True)


def region_logits(features: Floats, attention: Floats, weights: Weights) -> Floats:
    """Each region's logit of being on the object.

    In each block, each head takes a mean over the regions that its gate lets through. The sum of
    the gates is heard too: it says, for example, how much of the object looks like this region.
    """
    heads, count, _ = attention.shape
    state = _dense(features, weights, "embed")
    for block in range(BLOCKS):
        values = _dense(state, weights, f"values.{block}").reshape(count, heads, -1).swapaxes(0, 1)
        gates = sigmoid(values[..., :1]) + np.float32(LEAST_GATE)
        values[..., 0] = 1
        sums = attention @ (values * gates)
        messages = sums / sums[..., :1]
        messages[..., 0] = np.log(sums[..., 0]) / 2
        both = np.hstack([state, messages.swapaxes(0, 1).reshape(count, -1)])
        hidden = np.maximum(_dense(both, weights, f"expand.{block}"), 0)
        state += _dense(hidden, weights, f"project.{block}")
    return _dense(state, weights, "decide")[:, 0]


def grid_logits(features: Floats, leaves: Ints, weights: Weights) -> Floats:
    """A U-Net's logit for each point, plus the mean of the votes that it casts in the same leaf."""
    side, half = len(features), len(features) // 2
    squares = features.reshape(half, 2, half, -1).swapaxes(1, 2).reshape(half, half, -1)
    maps = _convolve(squares, weights, "stem")
    scales = [maps]
    for scale in range(SCALES - 1):
        maps = _convolve(maps, weights, f"halve.{scale}", stride=2)
        maps = maps + _convolve(maps, weights, f"refine.{scale}")
        scales.append(maps)
    for scale in reversed(range(SCALES - 1)):
        lifted = _dense(maps, weights, f"lift.{scale}").repeat(2, axis=0).repeat(2, axis=1)
        maps = _convolve(scales[scale] + lifted, weights, f"blend.{scale}")
    maps = maps + _convolve(maps, weights, "polish")
    outputs = _dense(np.dstack([maps, squares]), weights, "outputs").reshape(half, half, 2, 2, 2)
    own, votes = outputs.transpose(2, 0, 3, 1, 4).reshape(2, side, side)
    means = np.bincount(leaves.ravel(), votes.ravel()) / np.bincount(leaves.ravel()).clip(1)
    return own + means.astype(np.float32)[leaves]


def sigmoid(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2


def _dense(inputs: Floats, weights: Weights, name: str) -> Floats:
    bias = weights[f"{name}.bias"]
    matrix = weights[f"{name}.weight"].reshape(-1, bias.size)
    outputs = inputs.reshape(-1, len(matrix)) @ matrix
    outputs += bias
    return outputs.reshape(*inputs.shape[:-1], -1)


def _convolve(maps: Floats, weights: Weights, name: str, stride: int = 1) -> Floats:
    """A rectified convolution of zero-padded `[y, x, channel]` maps, as one product of matrices."""
    if len(weights[f"{name}.weight"]) == 3:
        height, width, channels = maps.shape
        padded = np.zeros((height + 2, width + 2, channels), np.float32)
        padded[1:-1, 1:-1] = maps
        windows = sliding_window_view(padded, (3, 3, channels))[::stride, ::stride]
        maps = windows.reshape(*windows.shape[:2], -1)
    outputs = _dense(maps, weights, name)
    return np.maximum(outputs, 0, out=outputs)
