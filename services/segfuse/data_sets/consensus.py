"""The fused images of a data set, pooled: its files, its report, and a reviewer's decisions."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

from segfuse.core.masks import Mask
from segfuse.core.options import parse_options
from segfuse.data_sets.options import ObjectOptions
from segfuse.data_sets.plan import Plan
from segfuse.data_sets.raters import object_alpha, pixel_alpha, rater_tallies
from segfuse.data_sets.records import Dispute, FusedImage, FusedObject
from segfuse.data_sets.review import Decisions, image_called, outlined, report_of, settle, shape_of
from segfuse.errors import InputError
from segfuse.io.annotations import Annotation, DataSet, Format, Shape, encode_data_set
from segfuse.io.annotations.shapes import rectangle
from segfuse.io.encoders import encode_csv, encode_json
from segfuse.io.files import write_atomically

REPORT, RANKING, RATERS = "consensus.report.json", "summary.csv", "raters.csv"
DISPUTES: tuple[Dispute, ...] = get_args(Dispute)


@dataclass(frozen=True, eq=False, repr=False)
class DataSetConsensus:
    """What `fuse_data_sets` returns: the fused objects, who drew them, and what to review.

    Attributes
    ----------
    images : dict of str to FusedImage
        By name. Each has its `raters`, its `disagreement`, an `error` or None, and its `objects`:
        all that anybody drew, each with its `name`, `score`, `box`, `votes`, `disputes` and whether
        it `is_kept`.
    decisions : dict of (str, int) to str
        For an image's name and an object's number, the rater whose version was taken.

    Examples
    --------
    >>> import segfuse
    >>> line = '{"image_id": 1, "category_id": %d, "segmentation": [[0, 0, 9, 0, 9, 9]]}'
    >>> consensus = segfuse.fuse_data_sets([f"[{line % n}]".encode() for n in (7, 7, 8)])
    >>> (found,) = consensus.images["1"].objects
    >>> found.name, found.disputes, [vote.name for vote in found.votes]
    ('7', ('class',), ['7', '7', '8'])
    >>> [each.name for each in consensus.take("1", 0, "input 2").data_set.images["1"].objects]
    ['8']
    """

    _plan: Plan
    images: Mapping[str, FusedImage]
    decisions: Decisions = field(default_factory=dict)

    @cached_property
    def data_set(self) -> DataSet:
        """The fused annotations. An image that could not be fused is not among them."""
        blank = self._plan.blank
        images = {
            name: replace(blank.images[name], objects=tuple(self._annotations(image)))
            for name, image in self.images.items()
            if not image.error
        }
        return replace(blank, images=images)

    @property
    def inputs(self) -> dict[str, DataSet]:
        """Each rater's annotations, with the same names of images as here."""
        return {each.rater: each for each in self._plan.inputs}

    @cached_property
    def raters(self) -> list[dict[str, Any]]:
        """Each rater's reliability and bias: the rows of `raters.csv`."""
        rules, tallies = self._plan.rules, rater_tallies(self._fused)
        return [
            {
                "rater": rater,
                "weight": rules.weights[rater],
                "reliability": rules.reliability[rater].outlines,
                **tallies[rater].figures(),
                "skipped": each.skipped.total(),
            }
            for rater, each in self.inputs.items()
        ]

    @cached_property
    def ranking(self) -> list[dict[str, Any]]:
        """The images in the order in which to review them: the rows of `summary.csv`."""
        rows = list(map(self._row, self.images.values()))
        return sorted(rows, key=lambda row: (not row["error"], -row["disagreement"]))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The figures of the whole data set, with which the report starts."""
        fused, rows = self._fused, self.ranking
        counts = {
            name: sum(row[name] for row in rows) for name in ("objects", "left_out", *DISPUTES)
        }
        return {
            "format": self._plan.rules.target.format,
            "image_count": len(fused),
            "single_rater_images": sum(len(each.raters) == 1 for each in fused),
            "object_count": counts.pop("objects"),
            "left_out": counts.pop("left_out"),
            "disputes": counts,
            "disagreement": round(fmean([each.disagreement for each in fused] or [0]), 4),
            "object_alpha": object_alpha(fused),
            "pixel_alpha": pixel_alpha(fused),
            "raters": self.raters,
            "skipped": {r: dict(each.skipped) for r, each in self.inputs.items() if each.skipped},
            "errors": {name: each.error for name, each in self.images.items() if each.error},
        }

    @property
    def report(self) -> dict[str, Any]:
        """The summary, and every object with its votes, in JSON's types."""
        return report_of(self.summary, self.images.values(), self.decisions)

    def take(self, image: str, number: int, rater: str) -> "DataSetConsensus":
        """The consensus in which one object is as a rater drew it, or gone if they did not.

        A whole and its parts are decided together. The figures remain those of the inputs.

        Parameters
        ----------
        image : str
            A key of `images`.
        number : int
            The object's place in that image's `objects`.
        rater : str
            One of that image's `raters`.
        """
        settled = settle(self.images, image, number, rater)
        return replace(self, decisions={**self.decisions, **settled})

    def review(self, image: str) -> dict[str, Any]:
        """One image's entry in the report, with the outline of every object and of every vote.

        Parameters
        ----------
        image : str
            A key of `images`.
        """
        found = image_called(self.images, image)
        return outlined(found, self._plan.versions(image), self.decisions)

    def files(self, format: Format | None = None) -> dict[str, bytes]:
        """The content of the annotations, the report and the two tables, by their paths.

        Parameters
        ----------
        format : str, optional
            Another one. The files are those that the option of this name would have given.
        """
        consensus = self._in_format(format)
        own = {
            REPORT: encode_json(consensus.report),
            RANKING: _table(self.ranking),
            RATERS: _table(self.raters),
        }
        annotations = encode_data_set(consensus.data_set, consensus._plan.rules.target.format)
        if REPORT in annotations:
            raise InputError(f"an image's result would be called {REPORT}: rename the image")
        return annotations | own

    def save(self, folder: str | os.PathLike[str], format: Format | None = None) -> None:
        """Write those files into a folder, in place of any of the same names."""
        for path, content in self.files(format).items():
            write_atomically(Path(folder, path), content)

    def _in_format(self, format: Format | None) -> "DataSetConsensus":
        """Each format's polygons are traced from the masks, so that no two errors add up."""
        rules, format = self._plan.rules, parse_options(ObjectOptions, {"format": format})["format"]
        if format is None or format == rules.target.format:
            return self
        rules = rules._replace(target=replace(rules.target, format=format))
        images = {
            name: replace(image, objects=tuple(replace(e, polygons=()) for e in image.objects))
            for name, image in self.images.items()
        }
        return replace(self, _plan=replace(self._plan, rules=rules), images=images)

    @property
    def _fused(self) -> list[FusedImage]:
        return [image for image in self.images.values() if not image.error]

    def _annotations(self, image: FusedImage) -> Iterator[Annotation]:
        versions = self._plan.versions(image.name)
        for number, each in enumerate(image.objects):
            drawn = [versions[vote.rater].objects[vote.index] for vote in each.votes]
            if rater := self.decisions.get((image.name, number)):
                yield from (a for a, v in zip(drawn, each.votes, strict=True) if v.rater == rater)
            elif each.is_kept:
                voters = [
                    (annotation, self._plan.rules.weights[vote.rater])
                    for annotation, vote in zip(drawn, each.votes, strict=True)
                    if vote.name == each.name
                ]
                shape, attributes = _written_shape(each, drawn), _attributes(voters)
                yield Annotation(shape, each.name, each.score, attributes, drawn[0].is_crowd)

    def _row(self, image: FusedImage) -> dict[str, Any]:
        kept = sum(each.is_kept for each in image.objects)
        disputes = Counter(dispute for each in image.objects for dispute in each.disputes)
        return {
            "image": image.name,
            "disagreement": round(image.disagreement, 4),
            "raters": len(image.raters),
            "objects": kept,
            "left_out": len(image.objects) - kept,
            **{dispute: disputes[dispute] for dispute in DISPUTES},
            "error": image.error,
        }


def _written_shape(each: FusedObject, drawn: Sequence[Annotation]) -> Shape | Mask:
    """Boxes give a box, so that a project of boxes can import the result."""
    size, (x, y, width, height) = (drawn[0].shape.height, drawn[0].shape.width), each.box
    if isinstance(each.shape, str) and all(own.corners is not None for own in drawn):
        return Shape(*size, [rectangle(x, y, x + width, y + height)], is_box=True)
    return Shape(*size, each.polygons) if each.polygons else shape_of(each, drawn)


def _attributes(voters: Sequence[tuple[Annotation, float]]) -> dict[str, Any]:
    """Each attribute's value by the vote of those who gave one. A tick that one lacks is off."""
    given = [entry for annotation, _ in voters for entry in annotation.attributes.items()]
    unticked = {key: False for key, value in given if value is True}
    tally = defaultdict[tuple[str, str], float](float)
    for annotation, weight in voters:
        for key, value in {**unticked, **annotation.attributes}.items():
            tally[key, repr(value)] += weight
    winners = dict(sorted(tally, key=lambda entry: (tally[entry], entry)))
    return {key: value for key, value in given if repr(value) == winners[key]}


def _table(rows: Sequence[Mapping[str, Any]]) -> bytes:
    return encode_csv([rows[0].keys(), *(row.values() for row in rows)], bom=True)
