"""Trying a model on the images that were kept aside: its scores, its best level, and a picture."""

from collections.abc import Mapping, Sequence
from typing import Literal

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter1d

from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes, Ints
from segfuse.core.contingency import ContingencyTable
from segfuse.core.hierarchy import DEFAULT_LEVEL, Hierarchy
from segfuse.core.label_map import LabelMap
from segfuse.methods import segment
from segfuse.methods.model import Model
from segfuse.metrics.instances import InstanceCounts, count_instances
from segfuse.metrics.regions import region_scores
from segfuse.outputs.contact_sheet import GAP, INK, PAPER
from segfuse.outputs.pictures import overlay
from segfuse.training.examples import BACKGROUND, Example, picked_labels

LEVELS = np.arange(1, 50) / 50
SMOOTHING = 2.5  # levels: a few images have a jagged curve, whose peak is mostly luck
PRIOR_IMAGES = 8  # as many as the usual level counts for
SHOWN, TILE_WIDTH, TITLE_HEIGHT = 5, 400, 30


class Tried:
    """One model's hierarchies of some examples."""

    def __init__(
        self,
        examples: Sequence[Example],
        model: Model,
        method: Literal["hierarchy", "deep"],
        measure: str,
        threads: Threads,
    ) -> None:
        def hierarchy_of(example: Example) -> Hierarchy:
            side = min(max(16, *example.rgb.shape), 1024 if method == "deep" else 2048)
            found = segment(example.rgb, method, model=model, working_size=side, threads=1)
            assert found.hierarchy
            return found.hierarchy

        self._trees = list(threads.map(hierarchy_of, examples))
        self._truths = [[_label_map(truth) for truth in each.truths] for each in examples]
        self._measure = measure

    def cuts(self, level: float) -> list[Ints]:
        return [tree.cut(level=level) for tree in self._trees]

    def score(self, level: float) -> float:
        pairs = list(zip(map(LabelMap.of, self.cuts(level)), self._truths, strict=True))
        if self._measure == "f1":
            counts = [_count_objects(cut, truth) for cut, truths in pairs for truth in truths]
            return float(InstanceCounts(*np.sum(counts, axis=0)).f1)
        tables = ([ContingencyTable.of(cut, truth) for truth in truths] for cut, truths in pairs)
        return float(np.mean([region_scores(each).covering for each in tables]))

    def best_level(self) -> float:
        curve = gaussian_filter1d([self.score(level) for level in LEVELS], SMOOTHING)
        return float(np.median(LEVELS[curve >= curve.max() - 1e-3]).round(2))

    def default_level(self) -> float:
        """Between the best, and that for which the merges are fitted: few images tell little."""
        trust = len(self._trees) / (len(self._trees) + PRIOR_IMAGES)
        return round(DEFAULT_LEVEL + trust * (self.best_level() - DEFAULT_LEVEL), 2)


def _label_map(truth: Ints) -> LabelMap:
    """With 0 for the background, as scores expect."""
    return LabelMap.of(truth.astype(np.int32) - BACKGROUND, void=-BACKGROUND)


def _count_objects(cut: LabelMap, truth: LabelMap) -> InstanceCounts:
    """The region that has most of the background is no object."""
    table = ContingencyTable.of(cut, truth)
    ids, on_background = cut.ids.copy(), table.shared * (truth.ids[table.second] == 0)
    if on_background.any():
        ids[table.first[on_background.argmax()]] = 0
    objects = cut.with_ids(ids)
    return count_instances(objects, truth, ContingencyTable.of(objects, truth), 0.5)


def comparison(examples: Sequence[Example], columns: Mapping[str, Sequence[Ints]]) -> Bytes:
    """A row for each of the first examples, with each column's regions outlined on it."""
    rows = []
    for place, example in enumerate(examples[:SHOWN]):
        height, width = example.rgb.shape[:2]
        shape = min(2 * TILE_WIDTH, max(1, round(height * TILE_WIDTH / width))), TILE_WIDTH
        rgb = np.asarray(cv2.resize(example.rgb, shape[::-1], interpolation=cv2.INTER_AREA), "u1")
        rows.append([overlay(rgb, picked_labels(each[place], shape)) for each in columns.values()])
    size = (
        GAP + len(columns) * (TILE_WIDTH + GAP),
        TITLE_HEIGHT + sum(len(r[0]) + GAP for r in rows),
    )
    sheet = Image.new("RGB", size, PAPER)
    for column, title in enumerate(columns):
        left, top = GAP + column * (TILE_WIDTH + GAP), TITLE_HEIGHT
        ImageDraw.Draw(sheet).text((left, top - 9), title, INK, ImageFont.load_default(16), "ls")
        for row in rows:
            sheet.paste(Image.fromarray(row[column]), (left, top))
            top += len(row[column]) + GAP
    return np.array(sheet)
