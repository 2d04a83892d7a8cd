"""Gradient descent that keeps to a time, and can be resumed."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from segfuse.io.files import replacing

RATE = 0.003
WARM_UP = 30  # steps
SAVE_EVERY = 10  # seconds


class Descent(NamedTuple):
    steps: int
    seconds: float
    """If the steps would take longer, the rate falls sooner and the rest are left out."""
    progress: Callable[[float], None]
    checkpoint: Path | None = None

    def run(self, model: nn.Module, losses: Callable[[int], Iterator[Tensor]]) -> int:
        """Muon for the weights and Adam for the rest. Returns how many steps were taken.

        `losses` gives one for each step, from the step that it is told.
        """
        matrices = [each for each in model.parameters() if each.ndim == 2]
        vectors = [each for each in model.parameters() if each.ndim == 1]
        optimisers: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(vectors),
        )
        parts: tuple[Any, ...] = model, *optimisers
        step, spent, done = self._resume(parts)
        began = saved = time.monotonic()
        batches = losses(step)
        model.train()
        while done < 1:
            model.zero_grad()
            next(batches).backward()  # type: ignore[no-untyped-call]
            step += 1
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = RATE * min(step / WARM_UP, 1, 1.4 * (1 - done))
                optimiser.step()
            now = time.monotonic()
            done = min(1, max(step / self.steps, (spent + now - began) / self.seconds))
            if self.checkpoint and (now - saved > SAVE_EVERY or done == 1):
                states = [part.state_dict() for part in parts]
                with replacing(self.checkpoint) as file:
                    torch.save((states, step, spent + now - began, done), file)
                saved = now
            self.progress(done)
        model.eval()
        return step

    def _resume(self, parts: tuple[Any, ...]) -> tuple[int, float, float]:
        if not (self.checkpoint and self.checkpoint.exists()):
            return 0, 0, 0
        states, step, spent, done = torch.load(self.checkpoint, "cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        return step, spent, done


def has_bfloat16(device: str) -> bool:
    """It is twice as fast where the hardware has it, and many times slower elsewhere."""
    return device == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)


def mixed_precision(device: str) -> AbstractContextManager[Any]:
    return torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device))
