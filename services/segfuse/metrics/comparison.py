"""One label map beside its ground truths, and each family of their scores."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from segfuse.core.contingency import ContingencyTable
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import masked
from segfuse.core.runs import Runs
from segfuse.errors import InputError
from segfuse.metrics.boundaries import boundary_of, count_matches
from segfuse.metrics.classes import ClassCounts
from segfuse.metrics.deferred import deferred
from segfuse.metrics.displacement import Outline, displacement_error
from segfuse.metrics.instances import count_instances
from segfuse.metrics.regions import region_scores
from segfuse.metrics.scores import ClassScores
from segfuse.metrics.surfaces import Surface, SurfaceScores, surface_scores, surfaces_of
from segfuse.metrics.thinning import thin

Fields = dict[str, Any]
"""Some of the fields of `Scores`."""


class BoundaryScores(NamedTuple):
    bde: float
    boundary_precision: float | None
    boundary_recall: float | None
    boundary_f: float | None


class Comparison:
    """A pixel that is void in the map or in a truth counts, for that pair, as outside the image."""

    def __init__(self, result: LabelMap, truths: Sequence[LabelMap]) -> None:
        tables = [ContingencyTable.of(result, truth) for truth in truths]
        self.result = result
        self.truths = list(compress(truths, (table.shared.size for table in tables)))
        self.tables = [table for table in tables if table.shared.size]
        if not self.tables:
            raise InputError("every pixel is void in the label map or its truth: nothing is scored")
        scored = np.mean([table.shared.sum() for table in tables])
        self.void_share = float(1 - scored / result.runs.bounds[-1])

    def regions(self) -> Fields:
        scores = region_scores(self.tables)
        return {name: getattr(scores, name) for name in ("pri", "voi", "covering", "gce")}

    def boundaries(self) -> Fields:
        return deferred(BoundaryScores._fields, self._boundary_scores)

    def instances(self, threshold: float) -> Fields:
        counts = [
            count_instances(self.result, truth, table, threshold)
            for truth, table in zip(self.truths, self.tables, strict=True)
        ]
        fields: Fields = {"iou_threshold": threshold}
        for name in ("true_positives", "false_positives", "false_negatives"):
            fields[name] = sum(getattr(each, name) for each in counts)
        for name in ("pq", "sq", "precision", "recall", "f1"):
            fields[name] = sum(getattr(each, name) for each in counts) / len(counts)
        return fields | {"rq": fields["f1"]}

    def classes(self, spacing: tuple[float, ...], tolerance: float) -> Fields:
        counts = ClassCounts.of(self.result, self.truths, self.tables)
        dice, iou, objects = counts.dice, counts.iou, np.flatnonzero(counts.ids)
        surfaces = cache(partial(self._surface_scores, counts, spacing, tolerance))

        def surface_means(places: Sequence[int]) -> Fields:
            return deferred(SurfaceScores._fields, lambda: _mean([surfaces()[p] for p in places]))

        classes = {
            id_: ClassScores(
                self._name_of(id_),
                float(dice[place]),
                float(iou[place]),
                **(surface_means([place]) if id_ else {}),
            )
            for place, id_ in enumerate(counts.ids.tolist())
        }
        return {
            "dice": float(dice[objects].mean()) if objects.size else 1.0,
            "iou": float(iou[objects].mean()) if objects.size else 1.0,
            **surface_means(objects.tolist()),
            "spacing": spacing,
            "tolerance": tolerance,
            "classes": classes,
            "confusion": counts.confusion,
        }

    def _name_of(self, id_: int) -> str | None:
        names = (each.info(id_).name for each in (*self.truths, self.result))
        return next(filter(None, names), None)

    def _surface_scores(
        self, counts: ClassCounts, spacing: tuple[float, ...], tolerance: float
    ) -> list[SurfaceScores]:
        """Of each class."""

        def surfaces(label_map: LabelMap, other: LabelMap) -> list[Surface]:
            runs, places = _without_void(label_map, other), counts.places(label_map)
            return surfaces_of(runs._replace(labels=places[runs.labels]), counts.ids.size)

        by_truth = [
            [
                surface_scores(given, true, truth.shape, spacing, tolerance)
                for given, true in zip(
                    surfaces(self.result, truth), surfaces(truth, self.result), strict=True
                )
            ]
            for truth in self.truths
        ]
        return list(map(_mean, zip(*by_truth, strict=True)))

    def _boundary_scores(self) -> BoundaryScores:
        boundary = np.zeros(self.result.shape, bool)
        errors, thinned, outline = [], [], None
        voids_differ = any(truth.abstains for truth in self.truths)
        for truth in self.truths:
            true = _without_void(truth, self.result).decode()
            valid = true != VOID if truth.abstains or self.result.abstains else None
            thinned.append(thin(boundary_of(true, valid)))
            if outline is None or voids_differ:
                given = self.result.runs.decode()
                boundary |= boundary_of(given, valid)
                outline = Outline.of(given, valid)
            errors.append(displacement_error(outline, Outline.of(true, valid)))
        counts = count_matches(boundary, thinned)
        return BoundaryScores(float(np.mean(errors)), counts.precision, counts.recall, counts.f)


def _mean(scores: Sequence[SurfaceScores]) -> SurfaceScores:
    """That of no scores is perfect: there is no class on which to disagree."""
    return SurfaceScores(*(sum(each) / len(scores) for each in zip(*scores, strict=True)))


def _without_void(label_map: LabelMap, other: LabelMap) -> Runs:
    """A map's runs, made void wherever the other map is too."""
    return masked(label_map.runs, other.runs) if other.abstains else label_map.runs
