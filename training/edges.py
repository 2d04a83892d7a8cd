"""Fit the edge network: to the annotators' boundaries, and to which pixels they put together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from segfuse.core.arrays import Floats
from segfuse.methods.nn.edge_network import network_input
from training.drawings import drawing
from training.examples import Example, cropped, random_view, recoloured
from training.network import Decoder, Encoder

SIDE = 208
BATCH = 6
POINTS = 256  # in each crop, all pairs of which teach the embedding
PAIR_REACH = 48  # pixels over which a pair's weight falls to 1/e: merges compare neighbours
BOUNDARY_WEIGHT = 4.0
DRAWINGS = 0.03


class Lesson(NamedTuple):
    """One crop, and the answers for it."""

    image: Floats
    boundary: Floats
    """The share of annotators with a boundary beside each pixel."""
    points: np.ndarray
    """Flat places in the embedding."""
    together: Floats
    """The share of annotators who put each two of the points in one region."""
    nearness: Floats


def lesson_of(crop: Example, random: np.random.Generator) -> Lesson:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    outlines = [cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, cross) > 0 for truth in crop.truths]
    boundary = cv2.GaussianBlur(np.mean(outlines, axis=0, dtype=np.float32), (0, 0), 0.7)
    points = random.choice((SIDE // 4) ** 2, POINTS, replace=False)
    y, x = (4 * place for place in np.divmod(points, SIDE // 4))
    labels = crop.truths[:, y + 1, x + 1]
    together = np.mean(labels[:, :, None] == labels[:, None], axis=0, dtype=np.float32)
    nearness = np.exp((abs(y[:, None] - y) + abs(x[:, None] - x)) / -PAIR_REACH, dtype=np.float32)
    image = network_input(recoloured(crop.rgb, random))
    return Lesson(image, np.asarray(boundary, np.float32), points, np.asarray(together), nearness)


def random_lesson(examples: Sequence[Example], random: np.random.Generator) -> Lesson:
    if random.random() < DRAWINGS:
        return lesson_of(drawing(SIDE, SIDE, random), random)
    example = examples[int(random.integers(len(examples)))]
    return lesson_of(cropped(example, random_view(example.rgb.shape, SIDE, random), SIDE), random)


def fit_network(examples: Sequence[Example], steps: int, seed: int) -> tuple[Encoder, Decoder]:
    torch.manual_seed(seed)
    random, encoder, decoder = np.random.default_rng(seed), Encoder(), Decoder()

    def batch_loss() -> Tensor:
        lessons = [random_lesson(examples, random) for _ in range(BATCH)]
        with torch.autocast("cpu", torch.bfloat16):
            logits, embedding = decoder(encoder(as_maps([each.image for each in lessons])), None)
        return loss(logits, embedding, lessons)

    descend(nn.ModuleList([encoder, decoder]), batch_loss, steps)
    return encoder, decoder


def as_maps(arrays: Sequence[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2)


def loss(logits: Tensor, embedding: Tensor, lessons: Sequence[Lesson]) -> Tensor:
    _, boundary, points, together, nearness = (
        torch.from_numpy(np.stack(field)) for field in zip(*lessons, strict=True)
    )
    on_edges = cross_entropy(logits.float(), boundary, pos_weight=torch.tensor(BOUNDARY_WEIGHT))
    vectors = embedding.permute(0, 2, 3, 1).flatten(1, 2)[
        torch.arange(len(lessons))[:, None], points
    ]
    vectors = vectors.float()
    lengths = vectors.square().sum(2)
    distances = lengths[:, :, None] + lengths[:, None] - 2 * vectors @ vectors.mT
    on_pairs = cross_entropy(3 - 3 * torch.log1p(distances.clamp(min=0)), together, nearness)
    return on_edges + 0.3 * on_pairs / nearness.mean()


def descend(model: nn.Module, batch_loss: Callable[[], Tensor], steps: int) -> None:
    """Muon for the weights and Adam for the rest, at a rate that falls to nothing."""
    matrices = [each for each in model.parameters() if each.ndim == 2]
    vectors = [each for each in model.parameters() if each.ndim == 1]
    optimisers = (
        torch.optim.Muon(matrices, 0.003, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(vectors, 0.003),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / 30, 1, 1.4 * (1 - step / steps))
        )
        for optimiser in optimisers
    ]
    model.train()
    recent = []
    for step in range(1, steps + 1):
        model.zero_grad()
        (value := batch_loss()).backward()  # type: ignore[no-untyped-call]
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        recent.append(value.item())
        if step % 250 == 0:
            print(f"step {step} of {steps}: loss {np.mean(recent[-250:]):.4f}", flush=True)
    model.eval()
