"""The networks in PyTorch, for fitting. `segfuse.methods.selection.networks` runs them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from segfuse.methods.selection.networks import BLOCKS, LEAST_GATE, ROUNDS
from segfuse.training.network import Convolution, exported

RELATIONS, PROMPT_FEATURES, GUESS_FEATURES, GRID_FEATURES = 13, 85, 19, 28
HEADS, STATE, HIDDEN = 8, 64, 96
WIDTHS = (24, 32, 48, 64)  # channels at 1/2, 1/4, 1/8 and 1/16 of the grid's side


class Dense(Convolution):
    """A 1x1 convolution along the last axis."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1) -> None:
        super().__init__(inputs, outputs, 1, normalised=False)
        self.weight.data *= gain

    def forward(self, maps: Tensor) -> Tensor:
        return functional.linear(maps, self.weight, self.bias)


class OfColumns(Dense):
    """The same along the first of two axes."""

    def forward(self, maps: Tensor) -> Tensor:
        assert self.bias is not None
        return torch.addmm(self.bias[:, None], self.weight, maps)


class Square(Convolution):
    """A rectified 3x3 convolution of `[picture, y, x, channel]` maps."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, normalised=False)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 3, 1, 2)).relu_().permute(0, 2, 3, 1)


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Each head starts with its own idea of nearness: in the tree, in space or in a descriptor.
        start = torch.zeros(HEADS, RELATIONS)
        start[:, 2], start[:, 5] = -1, 1
        for head, feature in enumerate((0, 1, 3, 3, 7, 8, 9, 9)):
            start[head, feature] = -3
        start[3, 4], start[4, 10], start[6, 11], start[7, 12] = 3, -2, -3, -3
        self.attention = nn.Parameter(start.ravel() / 8)
        inputs, blocks = [PROMPT_FEATURES] + [GUESS_FEATURES] * (ROUNDS - 1), range(ROUNDS * BLOCKS)
        self.embed = nn.ModuleList(OfColumns(count, STATE, 0.7) for count in inputs)
        self.values = nn.ModuleList(OfColumns(STATE, STATE) for _ in blocks)
        self.expand = nn.ModuleList(OfColumns(2 * STATE, HIDDEN) for _ in blocks)
        self.project = nn.ModuleList(OfColumns(HIDDEN, STATE, 0.3) for _ in blocks)
        self.guess = nn.ModuleList(OfColumns(STATE, 1, 0.2) for _ in inputs)

        self.stem = Dense(4 * GRID_FEATURES, WIDTHS[0])
        self.halve = nn.ModuleList(Square(fine, coarse, 2) for fine, coarse in pairwise(WIDTHS))
        self.refine = nn.ModuleList(Square(width, width) for width in WIDTHS[1:])
        self.lift = nn.ModuleList(Dense(coarse, fine) for fine, coarse in pairwise(WIDTHS))
        self.blend = nn.ModuleList(Square(width, width) for width in WIDTHS[:-1])
        self.outputs = Dense(WIDTHS[0], 8, 0.2)
        self.shortcut = Dense(4 * GRID_FEATURES, 8, 0.1)

    def region_logits(
        self, of_prompt: Tensor, of_guess: Callable[[Tensor], Tensor], relations: Tensor
    ) -> list[Tensor]:
        """Each round's guesses, `[prompt, region]`. Every picture has as many prompts, in a row.

        Here the channels come first and the regions last, which makes every step a long vector.
        """
        pictures, _, count, _ = relations.shape
        scores = self._attention().expand(pictures, -1, -1) @ relations.flatten(2)
        attention = scores.view(pictures, HEADS, count, count).softmax(3)
        state, guesses = torch.zeros(1), list[Tensor]()
        for turn in range(ROUNDS):
            features = of_guess(guesses[-1].detach()) if guesses else of_prompt
            state = state + self.embed[turn](features.flatten(0, 1).T)
            for block in range(turn * BLOCKS, (turn + 1) * BLOCKS):
                messages = _messages(self.values[block](state), attention)
                hidden = self.expand[block](torch.cat([state.to(messages.dtype), messages]))
                state = state + self.project[block](hidden.relu_())
            guesses.append(self.guess[turn](state).view(-1, count).float())
        return guesses

    def grid_logits(self, features: Tensor, leaves: Tensor) -> Tensor:
        """`[prompt, y, x]`, from `[prompt, y, x, feature]`."""
        prompts, side, half = len(features), features.shape[1], features.shape[1] // 2
        squares = features.view(prompts, half, 2, half, -1).transpose(2, 3).flatten(3)
        scales = [maps := self.stem(squares).relu_()]
        for halve, refine in zip(self.halve, self.refine, strict=True):
            maps = halve(maps)
            scales.append(maps := maps + refine(maps))
        for scale in reversed(range(len(self.blend))):
            lifted = self.lift[scale](maps).permute(0, 3, 1, 2)
            lifted = functional.interpolate(lifted, scale_factor=2).permute(0, 2, 3, 1)
            maps = self.blend[scale](scales[scale] + lifted)
        outputs = (self.outputs(maps).float() + self.shortcut(squares)).unflatten(3, (2, 2, 2))
        own, votes = outputs.permute(3, 0, 1, 4, 2, 5).reshape(2, prompts, -1)
        leaves, empty = leaves.flatten(1), torch.zeros(prompts, int(leaves.max()) + 1)
        counts = empty.scatter_add(1, leaves, torch.ones_like(votes)).clamp(min=1)
        means = empty.scatter_add(1, leaves, votes) / counts
        return (own + means.gather(1, leaves)).view(prompts, side, side)

    def arrays(self) -> dict[str, NDArray[np.float16]]:
        attention = self._attention().detach().numpy().astype(np.float16)
        return {"attention": attention, **exported(self)}

    def _attention(self) -> Tensor:
        return 8 * self.attention.view(HEADS, RELATIONS)  # so that it learns as fast as the rest


def _messages(values: Tensor, attention: Tensor) -> Tensor:
    pictures, _, count, _ = attention.shape
    sizes = [1, STATE // HEADS - 1]
    values = values.view(HEADS, sum(sizes), pictures, -1).permute(2, 0, 1, 3)
    gates, values = values.split_with_sizes(sizes, 2)
    gates = gates.sigmoid() + LEAST_GATE
    gated = torch.cat([gates, values * gates], 2)
    sums = gated.reshape(pictures, HEADS, -1, count) @ attention.mT
    totals, sums = sums.view(gated.shape).split_with_sizes(sizes, 2)
    return torch.cat([totals.log() / 2, sums / totals], 2).permute(1, 2, 0, 3).reshape(STATE, -1)
