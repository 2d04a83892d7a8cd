"""The examples of the shipped models."""

from pathlib import Path

from segfuse._runtime.threads import Threads
from segfuse.core.limits import DEFAULT_LIMITS
from segfuse.core.options import parse_options
from segfuse.training import TrainOptions
from segfuse.training.examples import Example, read_examples
from segfuse.training.samples import find_samples


def read(images: Path, labels: Path, weight: float = 1) -> list[Example]:
    samples = find_samples(images, [labels], DEFAULT_LIMITS)
    with Threads() as threads:
        examples = read_examples(samples, parse_options(TrainOptions, {}), DEFAULT_LIMITS, threads)
    return [each._replace(weight=weight) for each in examples]


def read_berkeley(folder: Path, split: str) -> list[Example]:
    return read(folder / "images" / split, folder / "groundTruth" / split)
