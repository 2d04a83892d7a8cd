"""The edge network in PyTorch, for fitting. `segfuse.methods.nn` runs what it exports."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from segfuse.methods.model import Arrays

WIDTHS = (16, 32, 48, 64, 48)  # channels at 1/2, 1/4, 1/8, 1/16 and 1/32 of the image's size
BLOCKS = (1, 2, 2, 2, 1)
EMBEDDING = 16
RARITY = 2.5  # the logit against a boundary, at which the fit starts


class Convolution(nn.Module):
    """Its weights are a matrix, as the optimiser Muon wants them."""

    def __init__(
        self, inputs: int, outputs: int, side: int, stride: int = 1, normalised: bool = True
    ) -> None:
        super().__init__()
        self.shape, self.stride = (outputs, side, side, inputs), stride
        terms = side * side * inputs
        self.weight = nn.Parameter(torch.randn(outputs, terms) / math.sqrt(terms))
        self.bias = None if normalised else nn.Parameter(torch.zeros(outputs))
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03) if normalised else None

    def forward(self, maps: Tensor) -> Tensor:
        weight = self.weight.view(self.shape).permute(0, 3, 1, 2)
        maps = functional.conv2d(maps, weight, self.bias, self.stride, self.shape[1] // 2)
        return self.norm(maps) if self.norm else maps

    @torch.no_grad()
    def folded(self) -> tuple[Tensor, Tensor]:
        """Weights as `[y, x, input, output]`, and the bias, with the normalisation in them."""
        weight = self.weight.view(self.shape).permute(1, 2, 3, 0)
        if self.bias is not None:
            return weight, self.bias
        assert self.norm
        gain = self.norm.weight / torch.sqrt(self.norm.get_buffer("running_var") + self.norm.eps)
        return weight * gain, self.norm.bias - gain * self.norm.get_buffer("running_mean")


class Encoder(nn.Module):
    """Halves the image five times."""

    def __init__(self) -> None:
        super().__init__()
        self.halve = nn.ModuleList(
            Convolution(inputs, outputs, 5 if inputs == 3 else 3, stride=2)
            for inputs, outputs in zip((3, *WIDTHS), WIDTHS, strict=False)
        )
        self.refine = nn.ModuleList(
            nn.ModuleList(Convolution(width, width, 3) for _ in range(blocks))
            for width, blocks in zip(WIDTHS, BLOCKS, strict=True)
        )

    def forward(self, maps: Tensor) -> list[Tensor]:
        scales = []
        for halve, blocks in zip(self.halve, self.refine, strict=True):
            maps = halve(maps).relu_()
            for block in blocks.children():
                maps = (block(maps) + maps).relu_()
            scales.append(maps)
        return scales


class Decoder(nn.Module):
    """Climbs back up the scales, to each pixel's logit of a boundary and to an embedding."""

    def __init__(self, context: int = 0) -> None:
        super().__init__()
        self.lift = nn.ModuleList(Convolution(coarse, fine, 1) for fine, coarse in pairwise(WIDTHS))
        self.blend = nn.ModuleList(Convolution(width, width, 3) for width in WIDTHS[:-1])
        self.context = Convolution(context, WIDTHS[2], 1) if context else None
        self.edges = Convolution(WIDTHS[0], 4, 3, normalised=False)
        self.embedding = Convolution(WIDTHS[1], EMBEDDING, 1, normalised=False)
        assert self.edges.bias is not None
        nn.init.constant_(self.edges.bias, -RARITY)
        for head in (self.edges, self.embedding):
            head.weight.data *= 0.2

    def forward(self, scales: Sequence[Tensor], context: Tensor | None) -> tuple[Tensor, Tensor]:
        """`context` is what a backbone sees, at 1/8 of the size. The embedding is at 1/4."""
        maps = scales[-1]
        for scale in reversed(range(len(self.blend))):
            height, width = scales[scale].shape[2:]
            lifted = functional.interpolate(self.lift[scale](maps), scale_factor=2)
            maps = lifted[..., :height, :width] + scales[scale]
            if scale == 2 and self.context:
                maps = maps + self.context(context)
            maps = self.blend[scale](maps).relu_()
            if scale == 1:
                embedding = self.embedding(maps)
        return functional.pixel_shuffle(self.edges(maps), 2)[:, 0], embedding


def exported(part: nn.Module) -> dict[str, NDArray[np.float16]]:
    """Each convolution's arrays, by name."""
    return {
        f"{name}.{kind}": array.detach().cpu().numpy().astype(np.float16, order="C")
        for name, layer in _convolutions(part)
        for kind, array in zip(("weight", "bias"), layer.folded(), strict=True)
    }


@contextmanager
def adopting(arrays: Arrays, *parts: nn.Module) -> Iterator[None]:
    """The reverse of `exported`, for the layers that the arrays have. Run one batch within it.

    Each normalisation takes that batch's statistics, and then the scale and shift that undo them.
    """
    with ExitStack() as hooks, torch.no_grad():
        for name, layer in (each for part in parts for each in _convolutions(part.eval())):
            if f"{name}.bias" not in arrays:
                continue
            weight, bias = (
                layer.weight.new_tensor(arrays[f"{name}.{kind}"]) for kind in ("weight", "bias")
            )
            layer.weight[:] = weight.permute(3, 0, 1, 2).flatten(1)
            if layer.bias is not None:
                layer.bias[:] = bias
            elif layer.norm:
                # Rows of length 1 learn at the usual rate.
                gain = layer.weight.norm(dim=1).clamp(min=1e-4)
                layer.weight.div_(gain[:, None])
                hooks.enter_context(
                    layer.norm.register_forward_pre_hook(partial(_calibrate, gain, bias))
                )
        yield


def _calibrate(gain: Tensor, bias: Tensor, norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
    variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
    norm.get_buffer("running_var")[:], norm.get_buffer("running_mean")[:] = variance, mean
    norm.weight[:], norm.bias[:] = gain * torch.sqrt(variance + norm.eps), bias + gain * mean


def _convolutions(part: nn.Module) -> list[tuple[str, Convolution]]:
    return [(name, each) for name, each in part.named_modules() if isinstance(each, Convolution)]
