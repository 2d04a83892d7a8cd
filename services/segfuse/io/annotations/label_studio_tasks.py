"""Writing tasks for Label Studio to import, and a labelling configuration that shows them."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from segfuse.io.annotations import brush
from segfuse.io.annotations.folders import as_json
from segfuse.io.annotations.label_studio import ANSWERS, Project, answers, class_of, image_field
from segfuse.io.annotations.markup import as_xml
from segfuse.io.annotations.model import AnnotatedImage, Annotation, DataSet, Record
from segfuse.io.annotations.shapes import record_of

DECIMALS = 10  # of a percentage, which the reader then rounds to the pixels that it came from


def encode(data_set: DataSet) -> dict[str, bytes]:
    project = record_of(data_set.original, "label-studio") or Project({})
    project = project._replace(controls=dict(project.controls))  # new shapes may need more
    tasks: list[Record] = []
    for image in data_set.images.values():
        results: dict[str, list[Record]] = {}
        for index, each in enumerate(image.objects):
            if region := _region(each, image, project):
                id_ = region[0].get("id")
                results[f"segfuse{len(tasks)}-{index}" if not id_ or id_ in results else id_] = (
                    region
                )
        task = record_of(image.original, "label-studio") or {"data": {"image": image.name}}
        listed = [each | {"id": id_} for id_, region in results.items() for each in region]
        tasks.append(task | {"annotations": [{"result": listed}]})
    stem = f"{data_set.rater}.label-studio"
    configuration = _configuration(tasks, project, list(data_set.classes))
    return {f"{stem}.json": as_json(tasks), f"{stem}.xml": as_xml(configuration, declaration=False)}


def _region(each: Annotation, image: AnnotatedImage, project: Project) -> list[Record]:
    own = each.record("label-studio") or _new_shape(each, image, project)
    if not own:
        return []
    results: list[Record] = [result | {"value": _listed(result["value"])} for result in own]
    if class_of(results) != each.name:
        for result in results:
            if result["type"].endswith("labels"):
                result["value"][result["type"]] = project.labels_of(each.name)
    if answers(results) != each.attributes:
        results = [result for result in results if result["type"] not in ANSWERS]
        results += [_answer(results[0], *entry, project) for entry in each.attributes.items()]
    if each.score is not None:
        results = [result | {"score": float(each.score)} for result in results]
    return results


def _listed(value: Record) -> Record:
    points = {"points": value["points"].tolist()} if "points" in value else {}
    return value | points | ({"rle": list(value["rle"])} if "rle" in value else {})


def _new_shape(each: Annotation, image: AnnotatedImage, project: Project) -> list[Record]:
    value: Record
    size = np.array([image.width, image.height])
    if each.corners is not None:
        box = (np.diff(each.corners.clip(0, size), axis=0, prepend=0) * 100 / size).round(DECIMALS)
        sides = dict(zip(("x", "y", "width", "height"), box.ravel().tolist(), strict=True))
        kind, value = "rectangle", sides | {"rotation": 0}
    elif len(each.polygons) == 1:
        points = each.polygons[0] * 100 / size
        kind, value = "polygon", {"points": points.round(DECIMALS), "closed": True}
    elif (mask := each.mask).area:
        kind, value = "brush", {"format": "rle", "rle": brush.encode(mask)}
    else:
        return []
    # A project has one control that draws and labels, or one for each.
    is_apart = {kind, "labels"} <= set(project.controls.values())
    common = {"original_width": image.width, "original_height": image.height, "image_rotation": 0}
    return [
        common
        | {"type": type_, "from_name": _control(type_, project), "to_name": project.image}
        | {"value": value | ({} if type_ == kind else {type_: project.labels_of(each.name)})}
        for type_ in ([kind, "labels"] if is_apart else [f"{kind}labels"])
    ]


def _control(type_: str, project: Project) -> str:
    """The name of the project's control of this type, which is added if there is none."""
    if names := [name for name, each in project.controls.items() if each == type_]:
        return names[0]
    name = type_ if "label" in project.controls else "label"  # as in Label Studio's templates
    project.controls[name] = type_
    return name


def _answer(drawn: Record, name: str, answer: Any, project: Project) -> Record:
    """An attribute from another format is a text."""
    while name == project.image or project.controls.get(name, "textarea") not in ANSWERS:
        name += "_"
    type_ = project.controls.setdefault(name, "textarea")
    if type_ in ("choices", "textarea"):
        answer = [str(each) for each in (answer if isinstance(answer, list) else [answer])]
    shape = {key: each for key, each in drawn["value"].items() if not key.endswith("labels")}
    return drawn | {"type": type_, "from_name": name, "value": shape | {ANSWERS[type_]: answer}}


def _configuration(tasks: Sequence[Record], project: Project, classes: Sequence[str]) -> Element:
    view = Element("View")
    field = (image_field(tasks[0]["data"]) if tasks else None) or "image"
    SubElement(view, "Image", name=project.image, value=f"${field}", zoom="true")
    used: dict[tuple[str, str], dict[str, None]] = {}
    for result in (each for task in tasks for each in task["annotations"][0]["result"]):
        type_, value = result["type"], result["value"]
        options = used.setdefault((result["from_name"], type_), {})
        if type_.endswith("labels") or type_ == "choices":
            options |= dict.fromkeys(map(str, value.get(type_) or []))
    labels = [label for name in classes for label in project.labels_of(name)]
    for (name, type_), options in (used or {("label", "polygonlabels"): {}}).items():
        tag = type_.title().replace("labels", "Labels").replace("area", "Area")
        control = SubElement(view, tag, name=name, toName=project.image)
        control.attrib |= {"perRegion": "true"} if type_ in ANSWERS else {}
        for option in dict.fromkeys([*labels, *options]) if tag.endswith("Labels") else options:
            SubElement(control, "Choice" if type_ == "choices" else "Label", value=option)
    return view
