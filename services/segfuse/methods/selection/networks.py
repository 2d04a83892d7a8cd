"""Two small networks: one finds the object among the regions, and one draws it on a grid.

They run in NumPy, since the API answers prompts and loads no kernels. training/ has their twins.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segfuse.core.arrays import Floats, Ints

WEIGHTS = Path(__file__).with_name("weights")
ROUNDS, BLOCKS = 3, 2  # of the region network, and blocks in each
SCALES = 4
LEAST_GATE = 1e-4

Weights = Mapping[str, Floats]


@cache
def shipped(name: str) -> Weights:
    with np.load(WEIGHTS / f"{name}.npz") as arrays:
        return {name: array.astype(np.float32) for name, array in arrays.items()}


def attention_of(relations: Floats, weights: Weights) -> Floats:
    """`[head, region, region]`: whom each region listens to. No prompt changes it."""
    scores = np.tensordot(weights["attention"][:, : len(relations)], relations, 1)
    scores -= scores.max(axis=2, keepdims=True)
    np.exp(scores.clip(-30, out=scores), out=scores)  # smaller floats are slow to multiply
    return scores / scores.sum(axis=2, keepdims=True)


def region_logits(
    of_prompt: Floats, of_guess: Callable[[Floats], Floats], attention: Floats, weights: Weights
) -> Floats:
    """Each region's logit of being on the object. Each round is told of the last one's guess."""
    state, features = np.zeros(1, np.float32), of_prompt
    for turn in range(ROUNDS):
        state = state + _dense(features, weights, f"embed.{turn}")
        for block in range(turn * BLOCKS, (turn + 1) * BLOCKS):
            messages = _messages(_dense(state, weights, f"values.{block}"), attention)
            hidden = _dense(np.hstack([state, messages]), weights, f"expand.{block}")
            state += _dense(np.maximum(hidden, 0), weights, f"project.{block}")
        guess = _dense(state, weights, f"guess.{turn}")[:, 0]
        if turn + 1 < ROUNDS:
            features = of_guess(guess)
    return guess


def _messages(values: Floats, attention: Floats) -> Floats:
    """Each head's mean over the regions that its gate lets through. The gate is its first value.

    The sum of the gates is heard too: for example, how much of the object looks like this region.
    """
    heads, count, _ = attention.shape
    values = values.reshape(count, heads, -1).transpose(1, 2, 0).copy()
    gates = sigmoid(values[:, :1]) + np.float32(LEAST_GATE)
    values[:, 0] = 1
    sums = (attention @ (values * gates).mT).mT.copy()
    messages = sums / sums[:, :1]
    messages[:, 0] = np.log(sums[:, 0]) / 2
    return messages.reshape(-1, count).T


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
    outputs = _dense(maps, weights, "outputs") + _dense(squares, weights, "shortcut")
    outputs = outputs.reshape(half, half, 2, 2, 2).transpose(2, 0, 3, 1, 4)
    own, votes = outputs.reshape(2, side, side)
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
