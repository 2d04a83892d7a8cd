"""The backbone's linear layers and attention, in the shortest numbers that a CPU multiplies fast.

Where it has no instructions for them, and on a GPU, both are in 32-bit floats.
"""

import math

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from segfuse._runtime.jit import inline, kernel

HEADS = 6
BITS_OF_ONE = 127 << 7  # in bfloat16
HAS_ONEDNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


def has_instructions(name: str) -> bool:
    """Whether the CPU has an extension of AVX-512, and PyTorch is allowed to use it."""
    is_allowed = HAS_ONEDNN and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_allowed and torch.cpu.get_capabilities()[f"avx512_{name}"]


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias

    def __call__(self, tokens: Tensor, *, gelu: bool = False) -> Tensor:
        if tokens.is_cpu and HAS_ONEDNN:  # on AMD it has twice the speed of the default
            tokens = tokens.to_mkldnn()
        output = functional.linear(tokens, self._weight, self._bias).to_dense()
        return functional.gelu(output) if gelu else output


class Int8Linear(Linear):
    """Dynamic quantisation: each output's weights have a scale, and so has each call's input."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._scales = weight.abs().amax(dim=1) / 127
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        levels = (weight / self._scales[:, None]).round().to(torch.int8)
        super().__init__(torch.ops.onednn.qlinear_prepack(levels, None), bias)

    def __call__(self, tokens: Tensor, *, gelu: bool = False) -> Tensor:
        low, high = map(float, tokens.aminmax())
        scale = (high - low) / 255
        zero = round(-low / scale)
        levels = cv2.convertScaleAbs(tokens.numpy(), alpha=1 / scale, beta=zero)
        return torch.ops.onednn.qlinear_pointwise(
            *(torch.from_numpy(levels), scale, zero),
            *(self._weight, self._scales, self._zeros, self._bias),
            *(1.0, 0, torch.float32),  # the output is not quantised
            *(("gelu", [], "none") if gelu else ("none", [], "")),
        )


class Attention:
    """All tensors are `[token, feature]`, with the heads side by side."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        self._keys, self._values = _by_head(keys), _by_head(values)

    def __call__(self, queries: Tensor) -> Tensor:
        batch = _by_head(queries)[None], self._keys[None], self._values[None]
        return functional.scaled_dot_product_attention(*batch)[0].transpose(0, 1).flatten(1)


class Bfloat16Attention(Attention):
    """One head at a time, so that its logits stay in the cache. PyTorch's own gains nothing."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        # Softmax ignores what all keys share. Without it logits lie around 0, and round finely.
        super().__init__((keys - keys.mean(dim=0)).bfloat16(), values.bfloat16())

    def __call__(self, queries: Tensor) -> Tensor:
        scale = math.log2(math.e) / math.sqrt(self._keys.shape[2])
        heads = zip(_by_head((queries * scale).bfloat16()), self._keys, self._values, strict=True)
        return torch.hstack([_attend(*head) for head in heads]).float()


def _by_head(tokens: Tensor) -> Tensor:
    return tokens.view(len(tokens), HEADS, -1).transpose(0, 1)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    weights = queries @ keys.T
    exponentiate(weights.view(torch.int16).numpy())
    return weights @ values / weights.sum(dim=1, keepdim=True)


@kernel
def exponentiate(rows: NDArray[np.int16]) -> None:
    """Turn the bits of each bfloat16 `x` into those of `2 ** (x - max(0, *row))`.

    The whole part of a power is the exponent, and a parabola gives the mantissa's seven bits.
    That takes a fifth of the time of PyTorch's softmax.
    """
    for row in range(len(rows)):
        most = np.int16(0)  # positive floats are in the order of their bits
        for column in range(rows.shape[1]):
            most = max(most, rows[row, column])
        for column in range(rows.shape[1]):
            power = max(_widened(rows[row, column]) - _widened(most), np.float32(-64))
            part = power - np.floor(power)
            bits = np.float32(128) * power - np.float32(44) * part * (np.float32(1) - part)
            rows[row, column] = np.int32(bits + np.float32(BITS_OF_ONE + 0.5))


@inline
def _widened(bits: np.int16) -> np.float32:
    return np.int32(bits << 16).view(np.float32)
