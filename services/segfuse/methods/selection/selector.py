"""Answer prompts about one picture, from arrays alone."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segfuse._runtime.blas import one_blas_thread
from segfuse.core.arrays import narrowed
from segfuse.core.runs import Runs
from segfuse.errors import InputError
from segfuse.methods.selection.learned import LearnedModel
from segfuse.methods.selection.networks import shipped
from segfuse.methods.selection.outline import draw
from segfuse.methods.selection.prompt import Prompt
from segfuse.methods.selection.superpixels import Superpixels
from segfuse.methods.selection.zones import decide_zones

MARKS_ACROSS = 512  # a scribble is a point at each such share of the picture's side


@dataclass(frozen=True, eq=False)
class Selector:
    """It may be stored as `arrays`, and shared among threads. It never loads a kernel."""

    leaves: Runs
    superpixels: Superpixels | None
    """None for a picture of flat zones."""
    networks: str
    """The name of their weights."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Selector":
        """The selector that gave these `arrays`."""
        leaves, networks = _runs_from(arrays, "leaves"), arrays["networks"].item()
        if "labels" not in arrays:
            return cls(leaves, None, networks)
        labels, *others = Superpixels._fields
        superpixels = _runs_from(arrays, labels).decode(), *(arrays[name] for name in others)
        return cls(leaves, Superpixels(*superpixels), networks)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that it knows, by name."""
        arrays = _arrays_of(self.leaves, "leaves") | {"networks": np.array(self.networks)}
        if self.superpixels:
            labels = _arrays_of(Runs.encode(self.superpixels.labels), "labels")
            arrays |= self.superpixels._asdict() | labels
        return arrays

    def select(self, scribbles: ArrayLike | None = None, **options: Any) -> Runs:
        """The mask as runs of 0 and 1. The options are `PromptOptions`, typed or as text."""
        prompt = Prompt.of(options, scribbles, self.leaves)
        step = math.ceil(math.sqrt(self.leaves.bounds[-1]) / MARKS_ACROSS)
        include, exclude = (each.points(self.leaves.width, step) for each in prompt[:2])
        if self._model:
            with one_blas_thread():
                decision = self._model.decide(include, exclude, prompt.box)
        else:
            decision = decide_zones(self.leaves, include, exclude, prompt.box)
        within = decision.grid.window
        if prompt.box and prompt.box.holds(include).all():
            within = prompt.box
        mask = draw(decision, self.leaves, within, prompt.include, prompt.exclude)
        if prompt.box and not mask.labels.any():
            # Someone who draws a box means something in it: take what is at its centre.
            top, left, bottom, right = prompt.box
            centre = [((left + right - 1) // 2, (top + bottom - 1) // 2)]
            with suppress(InputError):  # that pixel may be excluded, or have no value
                return self.select(scribbles, **options | {"include": centre})
        return mask

    @cached_property
    def _model(self) -> LearnedModel | None:
        if self.superpixels is None:
            return None
        with one_blas_thread():
            return LearnedModel(self.leaves, self.superpixels, shipped(self.networks))


def _arrays_of(runs: Runs, name: str) -> dict[str, NDArray[Any]]:
    return {
        name: narrowed(runs.labels),
        f"{name}.lengths": narrowed(runs.lengths),
        f"{name}.shape": np.array(runs.shape),
    }


def _runs_from(arrays: Mapping[str, NDArray[Any]], name: str) -> Runs:
    shape = arrays[f"{name}.shape"].tolist()
    return Runs.from_lengths(shape, arrays[f"{name}.lengths"], arrays[name])
