"""Scoring a folder of label maps against a folder of their truths."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, mode
from typing import NamedTuple

import numpy as np

from segfuse.core.label_map import Kind
from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.inputs import MAP_SUFFIXES
from segfuse.inputs.legends import WHITES
from segfuse.io.files import split_suffix
from segfuse.metrics.data_sets.pooling import Fields, object_scores, over_classes, pixel_scores
from segfuse.metrics.instances import InstanceCounts
from segfuse.metrics.options import DataSetEvaluateOptions
from segfuse.metrics.pipeline import evaluate
from segfuse.metrics.scores import Scores

SAMPLE = 9  # images whose kinds decide that of all
REGION_SCORES = "pri", "voi", "covering"
BACKGROUND = 0


class MapCounts(NamedTuple):
    regions: tuple[float, ...]
    instances: InstanceCounts
    pixels: dict[int | str, tuple[int, int]]
    """By a class's name or else its id: the shared pixels, and the sum of both areas."""


class MapScorer:
    reads_files = True

    def __init__(
        self, results: Path, truth: Path, options: DataSetEvaluateOptions, limits: Limits
    ) -> None:
        self.folders = {results: _maps_in(results), truth: _maps_in(truth)}
        self.results, self.truth, self.options, self.limits = results, truth, options, limits
        self.names = sorted(self.folders[truth])
        if not self.folders[results].keys() & self.names:
            raise InputError(f"no label map in {results} has the name of one in {truth}")
        self.kind = options["kind"] or self._detected_kind()

    def count(self, name: str) -> MapCounts:
        scores = self._scores(name, self.kind)
        counts = scores.true_positives, scores.false_positives, scores.false_negatives
        matched, spurious, missed = (count or 0 for count in counts)
        instances = InstanceCounts(matched, spurious, missed, matched * (scores.sq or 0))
        pixels: dict[int | str, tuple[int, int]] = {}
        if scores.classes and scores.confusion is not None:
            both = scores.confusion.sum(axis=0) + scores.confusion.sum(axis=1)
            for place, (id_, each) in enumerate(scores.classes.items()):
                if id_ != BACKGROUND:
                    pixels[each.name or id_] = int(scores.confusion[place, place]), int(both[place])
        return MapCounts(tuple(getattr(scores, each) for each in REGION_SCORES), instances, pixels)

    def pool(self, images: Sequence[MapCounts]) -> Fields:
        if self.kind == "regions":
            means = map(fmean, zip(*(each.regions for each in images), strict=True))
            return dict(zip(REGION_SCORES, means, strict=True))
        if self.kind == "instances":
            sums = np.sum([each.instances for each in images], axis=0)
            return object_scores(InstanceCounts(*sums.tolist()))

        keys = {key for each in images for key in each.pixels}
        is_binary = keys <= WHITES and all(len(each.pixels) < 2 for each in images)
        shared, both = Counter[int | str](), Counter[int | str]()
        for key, counts in (entry for each in images for entry in each.pixels.items()):
            key = min(keys) if is_binary else key  # a mask's inside may be 1 here and 255 there
            shared[key] += counts[0]
            both[key] += counts[1]
        in_order = sorted(both, key=lambda key: (isinstance(key, str), key))
        classes = {str(key): pixel_scores(shared[key], both[key]) for key in in_order}
        return {"iou": 1.0, "dice": 1.0} | over_classes(classes) | {"classes": classes}

    def _detected_kind(self) -> Kind:
        kinds: list[Kind] = []
        for name in self.names[:: max(len(self.names) // SAMPLE, 1)][:SAMPLE]:
            with suppress(InputError):  # it is named when its turn comes
                kinds.append(self._scores(name, None).kind)
        return mode(kinds or ["regions"])

    def _scores(self, name: str, kind: Kind | None) -> Scores:
        for folder, maps in self.folders.items():
            if (count := len(maps.get(name, ()))) != 1:
                raise InputError(f"{folder} has {count or 'no'} files of this name")
        return evaluate(
            self.folders[self.results][name][0],
            self.folders[self.truth][name][0],
            limits=self.limits,
            kind=kind,
            void=self.options["void"],
            iou_threshold=self.options["iou_threshold"],
        )


def _maps_in(folder: Path) -> dict[str, list[Path]]:
    """By their paths within it, without the suffix or the `.labels` that our commands add."""
    maps = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        within, (stem, suffix) = path.relative_to(folder), split_suffix(path)
        if suffix in MAP_SUFFIXES and not any(part.startswith(".") for part in within.parts):
            maps[(within.parent / stem.removesuffix(".labels")).as_posix()].append(path)
    return dict(maps)
