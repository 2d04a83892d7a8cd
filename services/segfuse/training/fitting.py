"""Fit all of a model: for each method, its edge network and then its merge classifier."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from segfuse._runtime.devices import Device, is_cuda
from segfuse._runtime.progress import Progress, staged
from segfuse._runtime.threads import Answer, Item, Threads
from segfuse.errors import ModelError
from segfuse.methods.deep.context import predict_edges_with, summaries
from segfuse.methods.model import Arrays, part_of
from segfuse.methods.nn.edge_network import predict_edges, upsample_if_small
from segfuse.methods.nn.layers import layers_of
from segfuse.training.augmentation import varied
from segfuse.training.descent import Descent, has_bfloat16
from segfuse.training.edges import Lessons, fit_network, random_lesson
from segfuse.training.examples import Example
from segfuse.training.merges import Case, fit_merges
from segfuse.training.options import STEPS_PER_MINUTE, FitOptions

STAGES = {
    "hierarchy": {"edges": 0.85, "merging": 0.15},
    "deep": {"edges": 0.45, "merging": 0.08, "backbone": 0.2, "decoder": 0.2, "deep merging": 0.07},
}
CROPS_PER_CASE = 50  # keeps the merges' share of the time the same, whatever the budget
CROPS_PER_SEEN = 100
FEWEST_CASES, MOST_CASES = 8, 1500
CASE_PIXELS = 512**2  # a larger image counts as several cases
GATHERING = 0.7  # of the time that is left for a stage: the rest is for learning from its cases
DECODER_STEPS = 0.25  # of those of the whole network


@dataclass
class Fit:
    examples: Sequence[Example]
    start: Arrays
    """A model's arrays, or none for random weights."""
    options: FitOptions
    seconds: float
    threads: Threads
    device: Device
    progress: Progress
    checkpoint: Path | None = None
    """A folder, whose content must be from these examples and options."""

    steps: int = field(init=False)
    """Those of the edge network: as planned, and then as taken."""

    def __post_init__(self) -> None:
        self._stages = STAGES[self.options["method"]]
        self._progress = staged(self.progress, self._stages)
        ends = time.monotonic() + self.seconds * np.cumsum(list(self._stages.values()))
        self._deadlines = dict(zip(self._stages, ends, strict=True))
        self._random = np.random.default_rng(self.options["seed"])
        share = self._stages["edges"] / STAGES["hierarchy"]["edges"]
        pace = STEPS_PER_MINUTE * (2 if has_bfloat16(self.device) else 1)
        usual = math.ceil(pace * self.options["minutes"] * share)
        self.steps = self.options["steps"] or usual

    def leg(self, since: float, until: float, examples: Sequence[Example], start: Arrays) -> "Fit":
        """The stretch of this fit between two shares of it, to be run at once."""
        steps = max(1, round(until * self.steps) - round(since * self.steps))
        return replace(
            self,
            examples=examples,
            start=start,
            options=self.options | {"steps": steps},
            seconds=self.seconds * (until - since),
            progress=lambda stage, done: self.progress(stage, since + done * (until - since)),
            checkpoint=self.checkpoint and self.checkpoint / f"{until}",
        )

    def run(self) -> dict[str, Arrays]:
        """Each method's arrays."""
        with _seeded_torch(self.options["seed"], self.threads.count):
            parts = {"hierarchy": self._hierarchy()}
            if self.options["method"] == "deep":
                parts["deep"] = self._deep(parts["hierarchy"])
        return parts

    def _hierarchy(self) -> Arrays:
        start = part_of(self.start, "hierarchy")
        lessons = Lessons(partial(random_lesson, self.examples), self.options["seed"])
        descent = self._descent("edges", self.steps)
        arrays, self.steps = fit_network(
            lessons, start, descent, self.options["batch"], self.device
        )
        layers = layers_of(arrays)

        def case(example: Example) -> Case:
            return Case.of(example, predict_edges(upsample_if_small(example.rgb), layers))

        cases = self._each("merging", case, self._varied(CROPS_PER_CASE))
        return {**arrays, **self._merges(cases, start)}

    def _deep(self, hierarchy: Arrays) -> Arrays:
        from segfuse.training import deep  # which needs the extra of that name

        start = part_of(self.start, "deep")
        features_of = partial(deep.features_of, device=self.device)
        examples = self._varied(CROPS_PER_SEEN)
        components: Arrays = _named(start, "components.")
        components = components or deep.fit_components(features_of(e.rgb) for e in examples[:50])
        axes = layers_of(components)
        seen = self._each(
            "backbone", lambda e: deep.Seen(e, summaries(features_of(e.rgb), axes)), examples
        )

        context = _named(start, "context.")
        lessons = Lessons(partial(deep.random_lesson, seen), self.options["seed"])
        descent = self._descent("decoder", int(DECODER_STEPS * self.steps) + 1)
        arrays, _ = fit_network(
            lessons, {**hierarchy, **context}, descent, self.options["batch"], self.device
        )
        layers = layers_of({**hierarchy, **arrays})

        def case(each: deep.Seen) -> Case:
            rgb = upsample_if_small(each.example.rgb)
            return Case.of(each.example, predict_edges_with(each.summaries, rgb, layers))

        cases = self._each("deep merging", case, seen)
        return {**components, **arrays, **self._merges(cases, start)}

    def _merges(self, cases: Sequence[Case], start: Arrays) -> Arrays:
        return fit_merges(cases, _named(start, "merge."), self._random, self.threads)

    def _descent(self, stage: str, steps: int) -> Descent:
        file = self.checkpoint and self.checkpoint / f"{stage}.pt"
        return Descent(
            steps, self.seconds * self._stages[stage], partial(self._progress, stage), file
        )

    def _varied(self, crops_per_case: int) -> list[Example]:
        count = min(self.steps * self.options["batch"] // crops_per_case, MOST_CASES)
        size = max(1, np.mean([each.truths[0].size for each in self.examples]) / CASE_PIXELS)
        return varied(self.examples, max(int(count / size), FEWEST_CASES), self._random)

    def _each(
        self, stage: str, work: Callable[[Item], Answer], items: Sequence[Item]
    ) -> list[Answer]:
        """The answers for as many of the items as there is time for."""
        answers, began = [], time.monotonic()
        seconds = GATHERING * (self._deadlines[stage] - began)
        for answer in self.threads.map(work, items):
            answers.append(answer)
            self._progress(stage, GATHERING * len(answers) / len(items))
            if len(answers) >= FEWEST_CASES and time.monotonic() - began > seconds:
                break
        return answers


def check_device(device: Device) -> None:
    if is_cuda(device) and not torch.cuda.is_available():
        raise ModelError("PyTorch finds no CUDA device: install its CUDA build, or use cpu")


def _named(arrays: Arrays, prefix: str) -> Arrays:
    return {name: array for name, array in arrays.items() if name.startswith(prefix)}


@contextmanager
def _seeded_torch(seed: int, threads: int) -> Iterator[None]:
    """The caller's own settings come back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(before)
