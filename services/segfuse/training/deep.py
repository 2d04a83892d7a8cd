"""What `deep` adds to an example: the backbone's features, in their principal components."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from segfuse._runtime.devices import Device
from segfuse._runtime.threads import ALONE
from segfuse.core.arrays import Bytes, Floats
from segfuse.methods.deep.backbone import backbone
from segfuse.methods.deep.context import COMPONENTS, DEPTHS, context_of, directions, patch_grid
from segfuse.methods.model import Arrays
from segfuse.methods.nn.edge_network import upsample_if_small
from segfuse.training.augmentation import Random
from segfuse.training.examples import Example, picked_labels
from segfuse.training.lessons import SIDE, Lesson, lesson_of

DROPOUT = 0.3  # of the principal components, by which a few hundred photos are soon known by heart


class Seen(NamedTuple):
    example: Example
    summaries: list[Floats]


def features_of(rgb: Bytes, device: Device) -> Floats:
    rgb = upsample_if_small(rgb)
    return backbone(device).features(rgb, patch_grid(*rgb.shape[:2]), DEPTHS, ALONE)


def fit_components(features: Iterable[Floats]) -> Arrays:
    flat = (directions(each).reshape(len(DEPTHS), -1, each.shape[-1]) for each in features)
    _, axes = np.linalg.eigh(sum(each.mT @ each for each in flat))
    arrays = {}
    for depth, rising in zip(DEPTHS, axes, strict=True):
        strongest = rising[:, ::-1][:, :COMPONENTS]
        arrays[f"components.{depth}.weight"] = strongest[None, None].astype(np.float16)
        arrays[f"components.{depth}.bias"] = np.zeros(COMPONENTS, np.float16)
    return arrays


def random_lesson(all_seen: Sequence[Seen], random: Random) -> Lesson[Any]:
    """A crop, and its part of the context. The backbone has seen the whole image."""
    seen = all_seen[int(random.integers(len(all_seen)))]
    rgb = upsample_if_small(seen.example.rgb)
    y, x = (random.integers(max(side - SIDE, 0) // 8 + 1) for side in rgb.shape[:2])

    def crop(maps: Any, scale: int) -> Any:
        """Past the image's edge it is 0, which is void."""
        side = SIDE // scale
        part = maps[8 * y // scale :, 8 * x // scale :][:side, :side]
        return np.pad(part, [(0, side - len(part)), (0, side - part.shape[1]), (0, 0)])

    truths = seen.example.truths
    truths = truths if truths.shape[1:] == rgb.shape[:2] else picked_labels(truths, rgb.shape)
    truths = np.ascontiguousarray(crop(truths.transpose(1, 2, 0), 1).transpose(2, 0, 1))
    context = crop(context_of(seen.summaries, rgb.shape), 8)
    kept = (random.random((len(DEPTHS), context.shape[2] // len(DEPTHS))) > DROPOUT) / (1 - DROPOUT)
    kept[:, COMPONENTS:] = 1
    lesson = lesson_of(Example(crop(rgb, 1), truths), random)
    return lesson._replace(context=context * kept.ravel().astype(np.float32))
