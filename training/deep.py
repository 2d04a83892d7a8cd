"""Fit what `deep` adds: principal components of the backbone's features, and another decoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor

from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes, Floats
from segfuse.methods.deep.backbone import backbone
from segfuse.methods.deep.context import COMPONENTS, DEPTHS, context_of, directions, patch_grid
from segfuse.methods.model import Arrays
from training.edges import BATCH, SIDE, Lesson, as_maps, descend, lesson_of, loss
from training.examples import Example
from training.network import Decoder, Encoder

DROPOUT = 0.3  # of the principal components, by which 200 photos are soon known by heart


class Seen(NamedTuple):
    example: Example
    summaries: list[Floats]


def features_of(rgb: Bytes) -> Floats:
    return backbone().features(rgb, patch_grid(*rgb.shape[:2]), DEPTHS, Threads(1))


def fit_components(features: Sequence[Floats]) -> Arrays:
    arrays = {}
    for index, depth in enumerate(DEPTHS):
        patches = np.vstack(
            [directions(each)[index].reshape(-1, each.shape[-1]) for each in features]
        )
        axes = PCA(COMPONENTS, svd_solver="covariance_eigh").fit(patches).components_
        arrays[f"components.{depth}.weight"] = axes.T[None, None].astype(np.float16)
        arrays[f"components.{depth}.bias"] = np.zeros(COMPONENTS, np.float16)
    return arrays


def random_lesson(seen: Seen, random: np.random.Generator) -> tuple[Lesson, Floats]:
    """A crop, and its part of the context. The backbone has seen the whole image."""
    rgb, truths = seen.example
    y, x = (random.integers((side - SIDE) // 8 + 1) for side in rgb.shape[:2])
    context = context_of(seen.summaries, rgb.shape)[y:, x:][: SIDE // 8, : SIDE // 8]
    rows, columns = slice(8 * y, 8 * y + SIDE), slice(8 * x, 8 * x + SIDE)
    kept = (random.random((len(DEPTHS), context.shape[2] // len(DEPTHS))) > DROPOUT) / (1 - DROPOUT)
    kept[:, COMPONENTS:] = 1
    lesson = lesson_of(Example(rgb[rows, columns], truths[:, rows, columns]), random)
    return lesson, context * kept.ravel().astype(np.float32)


def fit_decoder(
    seen: Sequence[Seen], encoder: Encoder, start: Decoder, steps: int, seed: int
) -> Decoder:
    """Goes on from the decoder of `hierarchy`, over its encoder, which stays as it is."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    decoder = Decoder(context=sum(each.shape[2] for each in seen[0].summaries))
    decoder.load_state_dict(start.state_dict(), strict=False)
    large = [each for each in seen if min(each.example.rgb.shape[:2]) >= SIDE]

    def batch_loss() -> Tensor:
        drawn = [random_lesson(large[n], random) for n in random.integers(len(large), size=BATCH)]
        lessons, contexts = zip(*drawn, strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            with torch.no_grad():
                scales = encoder(as_maps([each.image for each in lessons]))
            logits, embedding = decoder(scales, as_maps(contexts))
        return loss(logits, embedding, lessons)

    descend(decoder, batch_loss, steps)
    return decoder
