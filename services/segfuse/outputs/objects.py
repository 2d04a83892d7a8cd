"""Several selected objects of one image: how they are asked for, and the files that hold them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from segfuse.core.arrays import Bytes
from segfuse.core.geometry import Geometry
from segfuse.core.label_map import LabelMap
from segfuse.core.options import parse_options
from segfuse.core.properties import bounding_boxes
from segfuse.core.runs import Runs
from segfuse.errors import InputError, LimitError
from segfuse.image.picture import Picture
from segfuse.io import rle
from segfuse.io.encoders import encode_json, encode_picture
from segfuse.io.geojson import geojson_features
from segfuse.io.label_writers import encode_png, encode_runs
from segfuse.methods.selection.outline import coco_mask
from segfuse.methods.selection.prompt import PromptOptions
from segfuse.methods.selection.selector import Selector
from segfuse.outputs.table import MEDIA_TYPES

MOST_OBJECTS = 1000
WHITE = 255


class ObjectOptions(PromptOptions, total=False):
    """An object's prompt, and what the files are to say of it."""

    name: Annotated[str | None, Field(None, max_length=200), "Its name, or that of its class."]
    category_id: Annotated[int | None, Field(None), "The id of its class."]
    score: Annotated[
        float | None, Field(None, allow_inf_nan=False), "A detector's confidence in it."
    ]


def parse_objects(values: Mapping[str, Any]) -> list[ObjectOptions]:
    """Check one prompt, or several boxes under `box`, or a list of prompts under `objects`."""
    given = values["objects"] if "objects" in values else _one_for_each_box(values)
    if not isinstance(given, list) or not all(isinstance(each, Mapping) for each in given):
        raise InputError('objects is a list of prompts in a JSON body, like [{"box": [0,0,9,9]}]')
    if "objects" in values and len(values) > 1:
        raise InputError("give either objects, or one prompt")
    if len(given) > MOST_OBJECTS:
        raise LimitError(f"there are {len(given):,} objects: ask for {MOST_OBJECTS:,} at a time")
    return _for_each(given, lambda each: parse_options(ObjectOptions, each))


def _one_for_each_box(values: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    boxes = values.get("box")
    if isinstance(boxes, str):
        boxes = [text for text in boxes.split(";") if text.strip()]
    elif not (isinstance(boxes, list) and all(isinstance(box, list) for box in boxes)):
        return [values]
    if len(boxes) > 1 and (values.get("include") or values.get("exclude")):
        raise InputError("points belong to one object: give them with one box, not with several")
    return [{**values, "box": box} for box in boxes] or [values]


def _for_each(objects: Sequence[Any], step: Callable[[Any], Any]) -> list[Any]:
    """An error says which of several objects it is about."""
    done: list[Any] = []
    for each in objects:
        try:
            done.append(step(each))
        except InputError as error:
            which = f"object {len(done) + 1}: " * (len(objects) > 1)
            raise type(error)(f"{which}{error}") from None
    return done


@dataclass(frozen=True, eq=False)
class Selection:
    """Objects of one image, which may overlap. They are numbered from 1, in their order."""

    shape: tuple[int, ...]
    objects: Sequence[ObjectOptions]
    masks: Sequence[Runs]

    @classmethod
    def of(
        cls, selector: Selector, objects: Sequence[ObjectOptions], scribbles: ArrayLike | None
    ) -> "Selection":
        if scribbles is not None and len(objects) != 1:
            raise InputError("scribbles belong to one object: give them with at most one box")

        def select(each: Mapping[str, Any]) -> Runs:
            prompt = {name: each.get(name) for name in PromptOptions.__annotations__}
            return selector.select(scribbles, **prompt)

        return cls(selector.leaves.shape, objects, _for_each(objects, select))

    @property
    def areas(self) -> list[int]:
        return [int(mask.lengths @ mask.labels) for mask in self.masks]

    def union(self, value: int) -> Bytes:
        """`value` on every object, and 0 elsewhere."""
        return self._painted(np.full(len(self.masks), value, np.uint8))

    def labels(self) -> NDArray[np.uint16]:
        """Each pixel's object. A smaller one lies on top, so that none is hidden whole."""
        return self._painted(np.arange(1, len(self.masks) + 1, dtype=np.uint16))

    def _painted(self, values: NDArray[Any]) -> NDArray[Any]:
        canvas = np.zeros(self.shape, values.dtype)
        pixels = canvas.ravel()
        for index in np.argsort(self.areas, kind="stable")[::-1]:
            bounds, inside = self.masks[index].bounds, np.flatnonzero(self.masks[index].labels)
            for start, stop in np.column_stack([bounds[inside], bounds[inside + 1]]).tolist():
                pixels[start:stop] = values[index]
        return canvas


class SourceImage(NamedTuple):
    """The image in which the objects were selected."""

    name: str
    picture: Callable[[], Picture]
    id: int | str = 1
    geometry: Geometry | None = None


class SelectionOutput(NamedTuple):
    """One kind of file of selected objects."""

    name: str
    description: str
    render: Callable[[Selection, SourceImage], bytes]

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.name.rpartition(".")[2]]


def _cutout(selection: Selection, source: SourceImage) -> bytes:
    """What is left out is black, so that it cannot be recovered from the file."""
    inside = selection.union(1)
    kept = np.asarray(cv2.copyTo(source.picture().rgb, inside), np.uint8)
    return encode_picture(kept, inside.view(bool))


def _coco(selection: Selection, source: SourceImage) -> bytes:
    height, width = selection.shape
    categories = _category_ids(selection.objects)
    names, annotations = {}, []
    for number, (each, runs) in enumerate(zip(selection.objects, selection.masks, strict=True), 1):
        mask, category = coco_mask(runs), categories[number - 1]
        names[category] = each["name"] or ("object" if each["category_id"] is None else category)
        annotations.append(
            {
                "id": number,
                "image_id": source.id,
                "category_id": category,
                "iscrowd": 0,
                "area": mask.area,
                "bbox": bounding_boxes(LabelMap.numbered(runs))[1].tolist()
                if mask.area
                else [0, 0, 0, 0],
                "segmentation": {"size": [height, width], "counts": rle.compress(mask.counts)},
            }
            | ({} if each["score"] is None else {"score": each["score"]})
        )
    return encode_json(
        {
            "info": {"description": "Objects selected with segfuse"},
            "licenses": [],
            "images": [
                {"id": source.id, "file_name": source.name, "height": height, "width": width}
            ],
            "categories": [{"id": id_, "name": str(name)} for id_, name in names.items()],
            "annotations": annotations,
        }
    )


def _category_ids(objects: Sequence[ObjectOptions]) -> list[int]:
    """An object without one shares that of its namesakes, or else gets a new one."""
    said = [(each["name"], each["category_id"]) for each in objects]
    ids: dict[str | None, int] = {name: id_ for name, id_ in said if name and id_ is not None}
    new = dict.fromkeys(name for name, id_ in said if id_ is None and name not in ids)
    highest = max((id_ or 0 for _, id_ in said), default=0)
    ids |= {name: id_ for id_, name in enumerate(new, highest + 1)}
    return [ids[name] if id_ is None else id_ for name, id_ in said]


def _geojson(selection: Selection, source: SourceImage) -> bytes:
    features = []
    for number, (each, runs) in enumerate(zip(selection.objects, selection.masks, strict=True), 1):
        said = {"name": each["name"], "category_id": each["category_id"], "score": each["score"]}
        placed = replace(LabelMap.numbered(runs), geometry=source.geometry)
        for feature in geojson_features(placed):
            properties = feature["properties"] | {"label": number} | said
            features.append(feature | {"id": number, "properties": properties})
    return encode_json({"type": "FeatureCollection", "features": features})


_OUTPUTS = (
    SelectionOutput(
        "mask.png",
        "The selected pixels, white on black",
        lambda selection, _: encode_picture(selection.union(WHITE)),
    ),
    SelectionOutput(
        "mask.json",
        "The selected pixels, as runs of 0 and 1 in reading order",
        lambda selection, _: encode_runs(selection.union(1)),
    ),
    SelectionOutput("cutout.png", "The image, transparent where it is not selected", _cutout),
    SelectionOutput(
        "objects.png",
        "A label map of the objects, numbered from 1",
        lambda selection, _: encode_png(selection.labels()),
    ),
    SelectionOutput("objects.json", "The objects as a COCO data set with RLE masks", _coco),
    SelectionOutput("objects.geojson", "The objects as polygons with holes", _geojson),
)
SELECTION_OUTPUTS: Mapping[str, SelectionOutput] = {output.name: output for output in _OUTPUTS}
