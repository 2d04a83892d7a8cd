"""What `evaluate` returns, and its JSON."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np

from segfuse.core.arrays import Longs
from segfuse.core.label_map import Kind
from segfuse.metrics.deferred import deferrable

NULLABLE = ("bde", "boundary_precision", "boundary_recall", "boundary_f")
"""The scores that JSON holds even where they have no value."""


@dataclass(frozen=True)
class ClassScores:
    """The scores of one class, in `Scores.classes`.

    Attributes
    ----------
    name : str or None
        What a file calls the class.
    dice, iou : float
        The overlap of its pixels with the true ones. 1 is best.
    hd95, mean_surface_distance, surface_dice : float or None
        As in `Scores`. None for the background.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> scores = segfuse.evaluate(np.array([[0, 7, 7]]), np.array([[0, 0, 7]]), kind="classes")
    >>> scores.classes[7].iou, scores.classes[7].hd95
    (0.5, 1.0)
    """

    name: str | None
    dice: float
    iou: float
    hd95: float | None = deferrable()
    mean_surface_distance: float | None = deferrable()
    surface_dice: float | None = deferrable()


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """What `evaluate` returns: how well a label map agrees with its ground truths.

    No score is ever NaN or infinite. Those of classes and of instances are None where they do not
    suit the maps. The scores of boundaries and surfaces are computed when they are first read.

    Attributes
    ----------
    pri : float
        Probabilistic Rand index: the share of pixel pairs on which they agree. 1 is best.
    voi : float
        Variation of information, in bits. 0 is best.
    covering : float
        Each true region's best intersection over union, weighted by its area. 1 is best.
    gce : float
        Global consistency error, which forgives any refinement. 0 is best.
    bde : float or None
        Boundary displacement error, in pixels. 0 is best. This and the next three are None for
        a volume.
    boundary_precision : float or None
        The share of boundary pixels that match some truth's. None if the map has no boundary.
    boundary_recall : float or None
        The share of the truths' boundary pixels that are matched. None if they have none.
    boundary_f : float or None
        The harmonic mean of the two. None if there is no boundary on either side.
    kind : {"regions", "classes", "instances", "probabilities"}
        What the maps were taken for.
    reason : str or None
        Why.
    void_share : float
        The share of pixels that were left out as void.
    dice, iou : float or None
        The Dice coefficient and the intersection over union. 1 is best. These and the next
        three are means over the classes, without the background 0.
    hd95 : float or None
        The 95th percentile of the distances from one surface to the other, in the direction in
        which it is larger. If only one map has the class, it is the length of the map's diagonal.
    mean_surface_distance : float or None
        The mean of those distances, over both surfaces.
    surface_dice : float or None
        The share of both surfaces that lies within `tolerance` of the other. 1 is best.
    spacing : tuple of float or None
        The size of a pixel, which gives those distances their unit.
    tolerance : float or None
        That of `surface_dice`.
    classes : dict of int to ClassScores, or None
        Each class of any of the maps, by rising id.
    confusion : (K, K) ndarray of int, or None
        The pixels of each true class (row) that the map gave each class (column), in that order.
    pq, sq, rq : float or None
        Panoptic quality, and its factors: the matched instances' mean IoU, and their F1.
    precision, recall, f1 : float or None
        The share of the map's instances that are matched, that of the true ones, and their
        harmonic mean.
    true_positives, false_positives, false_negatives : int or None
        How many instances are matched, spurious and missed. These and `confusion` are sums over
        the truths.
    iou_threshold : float or None
        The least IoU of a match.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> scores = segfuse.evaluate(np.zeros((2, 2), int), np.array([[1, 2], [1, 2]]))
    >>> scores.voi, scores.boundary_precision, scores.boundary_recall
    (1.0, None, 0.0)
    """

    pri: float
    voi: float
    covering: float
    gce: float
    bde: float | None = deferrable()
    boundary_precision: float | None = deferrable()
    boundary_recall: float | None = deferrable()
    boundary_f: float | None = deferrable()

    kind: Kind = "regions"
    reason: str | None = None
    void_share: float = 0.0

    dice: float | None = None
    iou: float | None = None
    hd95: float | None = deferrable()
    mean_surface_distance: float | None = deferrable()
    surface_dice: float | None = deferrable()
    spacing: tuple[float, ...] | None = None
    tolerance: float | None = None
    classes: Mapping[int, ClassScores] | None = None
    confusion: Longs | None = None

    pq: float | None = None
    sq: float | None = None
    rq: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    true_positives: int | None = None
    false_positives: int | None = None
    false_negatives: int | None = None
    iou_threshold: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Everything, in JSON's types. `classes` becomes a list, in which each has its `id`."""
        values = self._values()
        if self.classes and self.confusion is not None:
            values["classes"] = [{"id": id_, **asdict(each)} for id_, each in self.classes.items()]
            values["confusion"] = self.confusion.tolist()
            values["spacing"] = list(values["spacing"])
        return values

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The scores that gave this `to_dict`."""
        known = _fields_in(values, cls)
        if classes := known.get("classes"):
            known["classes"] = {c["id"]: ClassScores(**_fields_in(c, ClassScores)) for c in classes}
            known["confusion"] = np.array(known["confusion"], np.int64)
            known["spacing"] = tuple(known["spacing"])
        return cls(**known)

    def _values(self) -> dict[str, Any]:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: value for name, value in values if value is not None or name in NULLABLE}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scores) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.pri, self.voi, self.dice))

    def __repr__(self) -> str:
        shown = (each for each in self._values().items() if each[0] not in ("classes", "confusion"))
        return f"Scores({', '.join(f'{name}={value!r}' for name, value in shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),)  # a deferred score's function cannot be pickled


def _fields_in(values: Mapping[str, Any], cls: Any) -> dict[str, Any]:
    """A newer server may send more."""
    return {field.name: values[field.name] for field in fields(cls) if field.name in values}
