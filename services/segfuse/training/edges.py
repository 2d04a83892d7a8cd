"""Fit the edge network, or its decoder alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from segfuse._runtime.devices import Device
from segfuse.methods.model import Arrays
from segfuse.training.augmentation import Random, drawn, random_crop
from segfuse.training.crowding import crowded
from segfuse.training.descent import Descent, mixed_precision
from segfuse.training.examples import Example
from segfuse.training.lessons import SIDE, Lesson, lesson_of, loss
from segfuse.training.network import Decoder, Encoder, adopting, exported

CALIBRATION = 24  # crops, from which the normalisations are set


@dataclass
class Lessons(Dataset[Lesson[Any]]):
    """Each follows from the seed and its number, whoever draws it and whenever."""

    draw: Callable[[Random], Lesson[Any]]
    seed: int

    def __getitem__(self, number: int) -> Lesson[Any]:
        return self.draw(np.random.default_rng([self.seed, number]))


def random_lesson(examples: Sequence[Example], random: Random) -> Lesson[Any]:
    return lesson_of(crowded(random_crop(drawn(examples, random), SIDE, random), random), random)


def fit_network(
    lessons: Lessons, start: Arrays, descent: Descent, size: int, device: Device
) -> tuple[Arrays, int]:
    """The arrays, and the steps taken. With a backbone's context, the encoder stays as it is."""
    context = lessons[0].context.shape[-1]
    encoder, decoder = Encoder().to(device), Decoder(context).to(device)

    def predict(batch: Lesson[Tensor]) -> tuple[Tensor, Tensor]:
        with torch.set_grad_enabled(torch.is_grad_enabled() and not context):
            scales = encoder(as_maps(batch.image))
        return decoder(scales, as_maps(batch.context) if context else None)

    def batches(numbers: range, size: int, workers: int) -> Iterator[Lesson[Tensor]]:
        for batch in DataLoader(
            lessons, size, sampler=numbers, num_workers=workers, pin_memory=workers > 0
        ):
            yield Lesson(*(each.to(device, non_blocking=True) for each in batch))

    def losses(first: int) -> Iterator[Tensor]:
        workers = torch.get_num_threads() - 1 if device == "cuda" else 0
        for batch in batches(range(first * size, descent.steps * size), size, workers):
            with mixed_precision(device):
                logits, embedding = predict(batch)
            yield loss(logits, embedding, batch)

    with adopting(start, encoder, decoder):
        predict(next(batches(range(CALIBRATION), CALIBRATION, 0)))
    fitted = [decoder] if context else [encoder, decoder]
    steps = descent.run(nn.ModuleList(fitted), losses)
    return {name: array for part in fitted for name, array in exported(part).items()}, steps


def as_maps(batch: Tensor) -> Tensor:
    return batch.permute(0, 3, 1, 2)
