"""All that is measured on one image, in a form that can be stored and pooled."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from segfuse.core.arrays import Labels
from segfuse.metrics.benchmark.candidates import Candidate
from segfuse.metrics.boundaries import BoundaryCounts, boundary_of
from segfuse.metrics.truths import Truths

Answer = TypeVar("Answer")


class Default(BaseModel):
    """The measures of the default result."""

    regions: int
    pri: float
    voi: float
    covering: float
    gce: float
    bde: float
    boundary: BoundaryCounts


class Cut(NamedTuple):
    """The region scores at one threshold."""

    pri: float
    voi: float
    covering: float


class Record(BaseModel):
    """One image's measures. What its candidate does not have is empty."""

    weight: int
    """Pixels times annotators: the image's weight in the pooled covering."""

    default: Default | None
    thresholds: tuple[float, ...]
    cuts: list[Cut]
    boundaries: list[BoundaryCounts]

    best_covering: float | None
    """The covering if each true region takes its best match from any cut."""

    seconds: float | None = None
    """The CPU time that the method took."""


def score(candidate: Candidate, truths: Truths) -> Record:
    """Measure a candidate's default result, and the candidate at each of its thresholds."""
    score_regions, count_matches = (
        _UnlessRepeated(truths.regions),
        _UnlessRepeated(truths.boundaries),
    )
    cuts, boundaries = [], []
    for threshold in candidate.thresholds:
        regions, boundary = candidate.at(threshold)
        boundaries.append(count_matches(boundary))
        if regions is not None:
            cuts.append(score_regions(regions))
    return Record(
        weight=len(truths.maps) * truths.maps[0].size,
        default=None if candidate.labels is None else _default(candidate.labels, truths),
        thresholds=candidate.thresholds,
        cuts=[Cut(cut.pri, cut.voi, cut.covering) for cut in cuts],
        boundaries=boundaries,
        best_covering=np.max([cut.covered for cut in cuts], axis=0).sum() if cuts else None,
    )


def _default(labels: Labels, truths: Truths) -> Default:
    scores = truths.regions(labels)
    return Default(
        regions=scores.regions,
        pri=scores.pri,
        voi=scores.voi,
        covering=scores.covering,
        gce=scores.gce,
        bde=truths.displacement(labels),
        boundary=truths.boundaries(boundary_of(labels)),
    )


class _UnlessRepeated(Generic[Answer]):
    """Measures a map unless it is the last one again, as it often is at the next threshold."""

    def __init__(self, measure: Callable[[NDArray[Any]], Answer]) -> None:
        self._measure = measure
        self._last: tuple[NDArray[Any], Answer] | None = None

    def __call__(self, array: NDArray[Any]) -> Answer:
        if self._last is None or not np.array_equal(array, self._last[0]):
            self._last = array, self._measure(array)
        return self._last[1]
