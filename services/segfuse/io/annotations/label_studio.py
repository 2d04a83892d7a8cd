"""Reading Label Studio's JSON exports. The results that share an id describe one region."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.io.annotations import brush
from segfuse.io.annotations.model import (
    TOO_FEW_POINTS,
    UNNAMED,
    AnnotatedImage,
    Annotation,
    DataSet,
    Record,
    as_score,
    as_size,
    data_set_of,
    reading,
)
from segfuse.io.annotations.pictures import is_picture
from segfuse.io.annotations.shapes import (
    Original,
    Polygon,
    Shape,
    as_polygon,
    ellipse,
    rectangle,
    rotated,
)

AREAS = ("polygon", "rectangle", "ellipse", "brush")
ANSWERS = {
    "choices": "choices",
    "textarea": "text",
    "rating": "rating",
    "number": "number",
    "taxonomy": "taxonomy",
}
"""The controls that can describe a region, and the field that holds the answer of each."""
JOINT = " + "  # between the labels of a region that has several
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class Project(NamedTuple):
    """What the results show of the labelling configuration."""

    controls: dict[str, str]
    """The type of each, by name."""
    image: str = "image"
    """The name of the Image tag."""
    labels: frozenset[str] = frozenset()

    def labels_of(self, name: str) -> list[str]:
        """Those that a region of this class has."""
        return parts if self.labels.issuperset(parts := name.split(JOINT)) else [name]


class Work(NamedTuple):
    """An annotation or a prediction of a task."""

    task: Record
    record: Record
    address: str


def read(tasks: Sequence[Record], limits: Limits) -> list[DataSet]:
    """A data set for each annotator or, if nobody has annotated anything, for each model."""
    if any("annotation_id" in task and "data" not in task for task in tasks):
        raise InputError("it is Label Studio's JSON-MIN, which lacks the regions' ids: export JSON")
    field = "annotations" if any(task.get("annotations") for task in tasks) else "predictions"
    works: dict[str, list[Work]] = defaultdict(list)
    for index, task in enumerate(tasks):
        with reading(f"task {task.get('id', index)}"):
            for record in task.get(field) or []:
                works[_author(record)].append(Work(task, record, _address(task, index)))

    results = [r for own in works.values() for work in own for r in work.record.get("result") or []]
    controls = {each["from_name"]: each["type"] for each in results if "from_name" in each}
    image = min((each["to_name"] for each in results if "to_name" in each), default="image")
    original = Original("label-studio", Project(controls, image, _labels(results)))
    # An upload's prefix stays only where it tells two of one annotator's images apart.
    uses = [Counter(map(_unprefixed, {work.address for work in own})) for own in works.values()]
    shared = {name for each in uses for name, count in each.items() if count > 1}

    data_sets = []
    for author in sorted(works):
        skipped: Counter[str] = Counter()
        images = list(_images(works[author], shared, skipped, limits))
        data_sets.append(data_set_of("label-studio", images, {}, skipped, original, author))
    if not any(each.images for each in data_sets):
        raise InputError("none of its tasks is annotated")
    data_sets = [each for each in data_sets if each.images]
    if field == "annotations":  # the annotators started from them, so they are no further vote
        data_sets[0].skipped.update("prediction" for t in tasks for _ in t.get("predictions") or [])
    return data_sets


def _author(record: Record) -> str:
    who = record.get("completed_by")
    if isinstance(who, dict):
        who = who.get("email") or who.get("id")
    return (
        f"annotator {who}"
        if isinstance(who, int)
        else str(who or record.get("model_version") or "")
    )


def image_field(data: Record) -> str | None:
    """The field of a task's data that has the image's address."""
    texts = sorted(key for key, value in data.items() if isinstance(value, str))
    pictures = [key for key in texts if is_picture(_path(data[key]))]
    return "image" if "image" in texts else next(iter(pictures or texts), None)


def _address(task: Record, index: int) -> str:
    if is_picture(upload := task.get("file_upload") or ""):
        return f"upload/{upload}"
    field = image_field(task["data"])
    if field is None or task["data"][field].startswith("data:"):
        return f"task {task.get('id', index)}"
    return re.sub(r"^data/upload/(\d+/)?", "upload/", _path(task["data"][field]))


def _path(address: str) -> str:
    if not address.startswith("/") and "://" not in address:
        return address
    url = urlsplit(address)
    local = parse_qs(url.query).get("d") if "local-files" in url.path else None
    return local[0] if local else unquote(url.path).lstrip("/")


def _unprefixed(address: str) -> str:
    name = address.removeprefix("upload/")
    return name if name == address else UPLOAD_PREFIX.sub("", name)


def _images(
    works: Sequence[Work], shared: set[str], skipped: Counter[str], limits: Limits
) -> Iterator[AnnotatedImage]:
    latest: dict[str, Work] = {}
    for work in sorted(works, key=lambda work: work.record.get("updated_at") or ""):
        if work.record.get("was_cancelled"):
            skipped["skipped task"] += 1
            continue
        skipped.update(["earlier annotation"] * (work.address in latest))
        latest[work.address] = work
    for work in works:
        if latest.get(work.address) is work:
            name = _unprefixed(work.address)
            name = work.address.removeprefix("upload/") if name in shared else name
            with reading(f"image {name}"):
                yield _image(work, name, skipped, limits)


def _image(work: Work, name: str, skipped: Counter[str], limits: Limits) -> AnnotatedImage:
    regions = defaultdict(list)
    for index, result in enumerate(work.record.get("result") or []):
        regions[result.get("id") or index].append(result)
    objects, sizes = [], set()
    # A region that a person took over from a prediction still has the model's score.
    has_scores = not work.record.get("completed_by")
    for results in regions.values():
        drawn = next((each for each in results if _kind(each) in AREAS), None)
        if drawn is None or "original_width" not in drawn:
            if drawn:
                raise InputError("a region has no original_width, so its size is unknown")
            skipped[_kind(results[0]) or "labels"] += 1
        elif "item_index" in drawn:
            skipped["region of a gallery"] += 1
        elif _kind(drawn) == "polygon" and len(drawn["value"]["points"]) < 3:
            skipped[TOO_FEW_POINTS] += 1
        else:
            sizes.add(size := as_size(drawn["original_height"], drawn["original_width"], limits))
            score = as_score(drawn.get("score", work.record.get("score"))) if has_scores else None
            objects.append(_annotation(results, drawn, score, *size))
    if len(sizes) > 1:
        raise InputError("its regions give several sizes for it")
    kept = {
        key: work.task[key] for key in ("id", "data", "meta", "file_upload") if key in work.task
    }
    size = min(sizes, default=(1, 1))
    return AnnotatedImage(name, *size, objects, None, bool(sizes), Original("label-studio", kept))


def _kind(result: Record) -> str:
    return str(result["type"]).lower().removesuffix("labels")


def _annotation(
    results: Sequence[Record], drawn: Record, score: float | None, height: int, width: int
) -> Annotation:
    value, original = drawn["value"], Original("label-studio", results)
    # As arrays, points take a sixth of the memory.
    for each in (each["value"] for each in results):
        each |= {"points": as_polygon(each["points"])} if "points" in each else {}
        each |= {"rle": bytes(each["rle"])} if "rle" in each else {}
    if _kind(drawn) == "brush":
        shape = Shape(
            height, width, (), [partial(brush.decode, value["rle"], height, width)], original
        )
    else:
        polygon = _polygon(_kind(drawn), value, height, width)
        is_box = _kind(drawn) == "rectangle" and not value.get("rotation")
        shape = Shape(height, width, [polygon], (), original, is_box)
    return Annotation(shape, class_of(results), score, answers(results))


def _polygon(kind: str, value: Record, height: int, width: int) -> Polygon:
    """Coordinates are percentages. A rectangle turns about its corner, an ellipse its centre."""
    scale = np.array([width, height]) / 100
    if kind == "polygon":
        # Without the rounding, a vertex at half a pixel may come back on its other side.
        return np.round(value["points"] * scale, 6)
    x, y = pivot = as_polygon([value["x"], value["y"]])[0] * scale
    if kind == "rectangle":
        polygon = rectangle(x, y, x + value["width"] * scale[0], y + value["height"] * scale[1])
    else:
        polygon = ellipse(x, y, value["radiusX"] * scale[0], value["radiusY"] * scale[1])
    return rotated(polygon, value.get("rotation") or 0, pivot)


def class_of(results: Sequence[Record]) -> str:
    """A region with several labels has them all as its class."""
    return JOINT.join(sorted(_labels(results))) or UNNAMED


def _labels(results: Sequence[Record]) -> frozenset[str]:
    labelled = [each for each in results if each["type"].lower().endswith("labels")]
    return frozenset(
        str(name) for each in labelled for name in each["value"].get(each["type"].lower(), [])
    )


def answers(results: Sequence[Record]) -> Record:
    """A region's attributes: the answer to each control that describes it."""
    attributes: Record = {}
    for each in results:
        if each["type"] in ANSWERS:
            answer = each["value"].get(ANSWERS[each["type"]])
            is_one = isinstance(answer, list) and len(answer) == 1 and isinstance(answer[0], str)
            attributes[each["from_name"]] = answer[0] if is_one else answer
    return attributes
