"""What `evaluate_data_set` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from segfuse.core.label_map import Kind


@dataclass(frozen=True)
class DataSetScores:
    """What `evaluate_data_set` returns. A score that does not suit the inputs is None.

    Attributes
    ----------
    kind : {"regions", "classes", "instances", "probabilities"}
        What the inputs were taken for. Annotation files hold instances.
    image_count : int
        How many images were scored.
    ap, ap50, ap75 : float or None
        COCO's average precision of the masks: the mean over IoUs from 0.5 to 0.95, and at two.
    ap_small, ap_medium, ap_large : float or None
        The same for objects up to 32 x 32 pixels, up to 96 x 96, and larger.
    ar1, ar10, ar100 : float or None
        The average recall with that many objects for each image and class.
    pq, sq, rq : float or None
        Panoptic quality and its factors, as means over the classes.
    true_positives, false_positives, false_negatives : int or None
        How many objects are matched, spurious and missed.
    iou, dice : float or None
        Of each class's pixels in all images together, as means over the classes without the
        background. `iou` is the usual mIoU.
    pri, voi, covering : float or None
        Of maps of regions, as means over the images.
    classes : dict of str to dict
        By its name, or else its id, those of the scores that each class has.
    missing : tuple of str
        The true images that an annotation file lacks. They count as if nothing was found there.
    errors : dict of str to str
        Why each image that is left out could not be scored.
    skipped : dict of str to dict of str to int
        For each file, how many shapes of each kind have no area to score.

    Examples
    --------
    >>> import segfuse
    >>> box = '[{"image_id": 1, "category_id": 7, "bbox": [0, 0, %d, 10]}]'
    >>> scores = segfuse.evaluate_data_set((box % 8).encode(), (box % 10).encode())
    >>> scores.ap50, scores.classes["7"]["iou"]
    (1.0, 0.8)
    """

    kind: Kind
    image_count: int

    ap: float | None = None
    ap50: float | None = None
    ap75: float | None = None
    ap_small: float | None = None
    ap_medium: float | None = None
    ap_large: float | None = None
    ar1: float | None = None
    ar10: float | None = None
    ar100: float | None = None

    pq: float | None = None
    sq: float | None = None
    rq: float | None = None
    true_positives: int | None = None
    false_positives: int | None = None
    false_negatives: int | None = None

    iou: float | None = None
    dice: float | None = None

    pri: float | None = None
    voi: float | None = None
    covering: float | None = None

    classes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    missing: tuple[str, ...] = field(default=(), repr=False)
    errors: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """What is not None, in JSON's types. `classes` becomes a list; each has its `name`."""
        values = {name: value for name, value in asdict(self).items() if value is not None}
        classes = [{"name": name, **scores} for name, scores in self.classes.items()]
        return values | {"classes": classes, "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The scores that gave this `to_dict`."""
        known = {each.name: values[each.name] for each in fields(cls) if each.name in values}
        classes = {each.pop("name"): each for each in map(dict, values["classes"])}
        known.update(classes=classes, missing=tuple(values["missing"]))
        return cls(**known)
