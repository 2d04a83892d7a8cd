"""A data set's figures, pooled from its records exactly as the Berkeley code pools them.

ODS is a score at the one threshold that is best for the whole data set. OIS lets each image have
its own best threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
from pydantic import BaseModel

from segfuse.core.arrays import Doubles
from segfuse.errors import InputError
from segfuse.metrics.benchmark.records import Default, Record
from segfuse.metrics.boundaries import BoundaryCounts


@dataclass(frozen=True)
class PooledScores:
    """The region and boundary scores of `Scores`, for one label map of each image."""

    pri: float
    voi: float
    covering: float
    gce: float
    bde: float
    boundary_precision: float | None
    boundary_recall: float | None
    boundary_f: float | None


class Sweep(BaseModel):
    """One score over the thresholds."""

    threshold: float
    ods: float
    ois: float
    curve: list[float]


class RegionSweeps(BaseModel):
    pri: Sweep
    voi: Sweep
    covering: Sweep
    best_covering: float


class BoundarySweeps(BaseModel):
    """Precision and recall are those at the best F."""

    precision: Sweep
    recall: Sweep
    f: Sweep

    area: float
    """Under the precision-recall curve."""


class Summary(BaseModel):
    """The figures of a data set. What its results do not have is None."""

    images: int
    default: PooledScores | None

    mean_regions: float | None
    """In the default result."""

    median_seconds: float | None
    thresholds: tuple[float, ...]
    regions: RegionSweeps | None
    boundaries: BoundarySweeps | None


def summarise(records: Sequence[Record]) -> Summary:
    """Pool the records of results that are all of one kind."""
    if len({(r.default is None, r.thresholds, len(r.cuts)) for r in records}) != 1:
        raise InputError("give results of one kind, with the same number of maps for each image")
    defaults = [record.default for record in records if record.default]
    seconds = [record.seconds for record in records if record.seconds is not None]
    weights = [record.weight for record in records]
    return Summary(
        images=len(records),
        default=pool_defaults(defaults, weights) if defaults else None,
        mean_regions=fmean(default.regions for default in defaults) if defaults else None,
        median_seconds=median(seconds) if seconds else None,
        thresholds=records[0].thresholds,
        regions=_region_sweeps(records, weights) if records[0].cuts else None,
        boundaries=_boundary_sweeps(records) if records[0].boundaries else None,
    )


def pool_defaults(defaults: Sequence[Default], weights: Sequence[int]) -> PooledScores:
    """Covering is pooled by area, boundary scores by their counts, and the rest by image."""
    counts = BoundaryCounts(*np.sum([default.boundary for default in defaults], axis=0).tolist())
    return PooledScores(
        pri=fmean(default.pri for default in defaults),
        voi=fmean(default.voi for default in defaults),
        covering=fmean([default.covering for default in defaults], weights),
        gce=fmean(default.gce for default in defaults),
        bde=fmean(default.bde for default in defaults),
        boundary_precision=counts.precision,
        boundary_recall=counts.recall,
        boundary_f=counts.f,
    )


def _region_sweeps(records: Sequence[Record], weights: Sequence[int]) -> RegionSweeps:
    def sweep(scores: Doubles, sign: int = 1, weights: Sequence[int] | None = None) -> Sweep:
        curve = np.average(scores, axis=0, weights=weights)
        best = int((sign * curve).argmax())
        ois = sign * np.average((sign * scores).max(axis=1), weights=weights)
        threshold = records[0].thresholds[best]
        return Sweep(threshold=threshold, ods=curve[best], ois=ois, curve=curve.tolist())

    pri, voi, covering = np.moveaxis(np.array([record.cuts for record in records]), -1, 0)
    return RegionSweeps(
        pri=sweep(pri),
        voi=sweep(voi, sign=-1),
        covering=sweep(covering, weights=weights),
        best_covering=fmean([record.best_covering or 0 for record in records], weights),
    )


def _boundary_sweeps(records: Sequence[Record]) -> BoundarySweeps:
    counts = np.array([record.boundaries for record in records], np.float64)
    curves = _precision_recall_f(counts.sum(axis=0))
    threshold, *ods = _best_between(records[0].thresholds, curves[0], curves[1])
    own_best = _precision_recall_f(counts)[2].argmax(axis=1)
    ois = _precision_recall_f(counts[np.arange(len(counts)), own_best].sum(axis=0))
    precision, recall, f = (
        Sweep(threshold=threshold, ods=ods[row], ois=ois[row], curve=curves[row].tolist())
        for row in range(3)
    )
    return BoundarySweeps(precision=precision, recall=recall, f=f, area=_area(*curves[:2]))


def _precision_recall_f(counts: Doubles) -> Doubles:
    """From counts in the last axis. A share of nothing is 0 here."""
    recalled, true, precise, found = np.moveaxis(counts, -1, 0)
    precision, recall = precise / np.maximum(found, 1), recalled / np.maximum(true, 1)
    return np.stack([precision, recall, _harmonic_mean(precision, recall)])


def _harmonic_mean(precision: Doubles, recall: Doubles) -> Doubles:
    total = precision + recall
    return 2 * precision * recall / np.where(total > 0, total, 1)


def _best_between(thresholds: Sequence[float], precision: Doubles, recall: Doubles) -> list[float]:
    """Threshold, precision, recall and F at the best F on the lines between the curve's points."""
    points = np.arange(len(thresholds))
    places = np.linspace(0, points[-1], 99 * points[-1] + 1)
    lines = [np.interp(places, points, values) for values in (thresholds, precision, recall)]
    f = _harmonic_mean(lines[1], lines[2])
    return [float(line[f.argmax()]) for line in (*lines, f)]


def _area(precision: Doubles, recall: Doubles) -> float:
    recall, first = np.unique(recall, return_index=True)
    if recall.size < 2:
        return 0.0
    return float(np.interp(np.linspace(0, 1, 101), recall, precision[first], 0, 0).sum() / 100)
