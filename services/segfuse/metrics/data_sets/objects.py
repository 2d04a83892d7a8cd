"""Scoring annotation files, whose objects have classes and may overlap."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import Bools, Doubles, Longs, group_sums
from segfuse.core.mask_stack import MaskStack
from segfuse.inputs.data_sets import check_sizes, masks_of
from segfuse.io.annotations import AnnotatedImage, Annotation, DataSet
from segfuse.metrics.data_sets.average_precision import Detections, Pairs, detections_of
from segfuse.metrics.data_sets.pooling import Fields, object_scores, over_classes, pixel_scores
from segfuse.metrics.instances import InstanceCounts, take_pairs
from segfuse.metrics.options import DataSetEvaluateOptions


class ImageCounts(NamedTuple):
    detections: Detections
    classes: Longs
    sums: Doubles
    """For each of those: the fields of `InstanceCounts`, the shared pixels, and both areas."""


class ObjectScorer:
    """For aligned data sets."""

    reads_files = False

    def __init__(self, results: DataSet, truth: DataSet, options: DataSetEvaluateOptions) -> None:
        self.results, self.truth, self.options = results, truth, options
        self.numbers = {name: n for n, name in enumerate({**truth.classes, **results.classes})}
        # In the order of their ids, by which pycocotools ranks equal scores.
        ids = {name: image.id for name, image in truth.images.items()}
        self.names = sorted(
            ids, key=lambda n: (0, ids[n]) if type(ids[n]) is int else (1, str(ids[n]))
        )

    def count(self, name: str) -> ImageCounts:
        true = self.truth.images[name]
        found = self.results.images.get(name) or AnnotatedImage(name, true.height, true.width)
        check_sizes({self.results.rater: found, self.truth.rater: true})
        masks = masks_of(self.results.rater, found) + masks_of(self.truth.rater, true)
        objects, count = [*found.objects, *true.objects], len(found.objects)
        classes = np.array([self.numbers[each.name] for each in objects], np.int64)
        scores = np.array([1 if each.score is None else each.score for each in objects], float)
        order = np.append(
            np.lexsort((-scores[:count], classes[:count])), range(count, len(objects))
        )
        order = order.astype(np.int64)
        objects, classes, scores = [objects[each] for each in order], classes[order], scores[order]
        stack = MaskStack.of([masks[each] for each in order])

        is_crowd = np.array([each.is_crowd for each in objects], bool)
        stated = [*map(self._stated_area, objects[:count]), *(e.area for e in objects[count:])]
        areas = np.array(stated, float)
        areas = np.where(np.isnan(areas), stack.areas, areas)
        pairs = _pairs(stack, classes, is_crowd, count)
        detections = detections_of(
            (classes[:count], scores[:count], areas[:count]),
            (classes[count:], is_crowd[count:], areas[count:]),
            pairs,
        )

        least, is_true = self.options["min_score"], np.arange(len(objects)) >= count
        is_used = is_true | (scores >= (-np.inf if least is None else least))
        present, places = np.unique(classes, return_inverse=True)
        threshold = self.options["iou_threshold"]
        matches = _matches(pairs, is_used & ~is_crowd, is_crowd[count:], count, threshold)
        sums = [group_sums(places, each, present.size) for each in matches]
        pixels = _pixels(
            stack, np.where(is_used, 2 * places + is_true, 2 * present.size), present.size
        )
        return ImageCounts(detections, present, np.column_stack([*sums, *pixels]))

    def pool(self, images: Sequence[ImageCounts]) -> Fields:
        sums = np.zeros((len(self.numbers), 6))
        for each in images:
            sums[each.classes] += each.sums
        curves = Detections.pooled([each.detections for each in images]).curves(len(sums))
        classes = {}
        for name, (*counts, shared, both), *own in zip(
            self.numbers, sums.tolist(), *curves, strict=True
        ):
            matches = object_scores(InstanceCounts._make(counts)) if any(counts) else {}
            if scores := _precision_scores(*own) | matches | pixel_scores(shared, both):
                classes[name] = scores
        return over_classes(classes) | {"classes": classes}

    def _stated_area(self, found: Annotation) -> float | None:
        """pycocotools measures an entry of a result list by its box, if it has one."""
        if self.results.format != "coco-results":
            return found.area
        box = (found.record("coco") or {}).get("bbox")
        return box[2] * box[3] if isinstance(box, list) and len(box) == 4 else None


def _pairs(stack: MaskStack, classes: Longs, is_crowd: Bools, count: int) -> Pairs:
    """The first `count` masks are the result's, and the others the truth's."""
    first, second, shared, iou = stack.overlaps()
    kept = np.flatnonzero((first < count) & (second >= count) & (classes[first] == classes[second]))
    kept = kept[np.lexsort((second[kept], first[kept]))]
    iou = np.where(is_crowd[second], shared / stack.areas[first], iou)
    return Pairs(first[kept], second[kept] - count, iou[kept])


def _matches(
    pairs: Pairs, is_free: Bools, is_crowd: Bools, count: int, threshold: float
) -> Doubles:
    """`[field of InstanceCounts, mask]`. What lies mostly in a crowd is not spurious."""
    found, true, iou = pairs
    best = np.flatnonzero(iou >= threshold)
    best = best[np.argsort(-iou[best], kind="stable")]
    matched = best[take_pairs(found[best], true[best], is_free[:count], is_free[count:])]
    counts = np.zeros((4, is_free.size))
    counts[0, found[matched]], counts[3, found[matched]] = 1, iou[matched]
    counts[1, :count] = is_free[:count] & (group_sums(found, iou * is_crowd[true], count) <= 0.5)
    counts[2, count:] = is_free[count:]
    return counts


def _pixels(stack: MaskStack, groups: Longs, count: int) -> tuple[Doubles, Longs]:
    """Each class's shared pixels and the sum of its areas. Its groups are `2 * c` and the next."""
    unions = stack.unions(groups, 2 * count + 1)
    first, second, shared, _ = unions.overlaps()
    by_class = group_sums(first // 2, shared * (first // 2 == second // 2), count)
    return by_class, unions.areas[:-1].reshape(count, 2).sum(axis=1)


def _precision_scores(precision: Doubles, recall: Doubles) -> Fields:
    scores: Mapping[str, float] = {
        "ap": precision[0].mean(),
        "ap50": precision[0, 0],
        "ap75": precision[0, 5],
        **dict(zip(("ap_small", "ap_medium", "ap_large"), precision[1:].mean(axis=1), strict=True)),
        **dict(zip(("ar1", "ar10", "ar100"), recall, strict=True)),
    }
    return {name: float(score) for name, score in scores.items() if not np.isnan(score)}
