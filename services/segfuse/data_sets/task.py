"""A part of the work that a thread, a process or a worker can do by itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from segfuse.data_sets.options import DataSetOptions
from segfuse.io.annotations import AnnotatedImage, DataSet

Versions = Mapping[str, AnnotatedImage]
"""One image, as each rater who had it annotated it, in the order of their names."""


class Reliability(NamedTuple):
    """A rater's say beside the others'. The average is 1."""

    outlines: float = 1.0
    classes: float = 1.0


class Rules(NamedTuple):
    """What holds for every image."""

    options: DataSetOptions
    weights: Mapping[str, float]
    reliability: Mapping[str, Reliability]
    has_scores: bool
    models: Sequence[str]
    """The raters whose scores weigh their drawings."""
    quorum: int | None
    """None stands for half of the weight."""
    target: DataSet
    """The result's format, with no images."""


class Chunk(NamedTuple):
    images: Sequence[tuple[str, Versions]]
    rules: Rules
