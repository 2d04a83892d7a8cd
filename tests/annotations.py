"""Small annotation files, laid out as their tools write them."""

from collections import Counter

import numpy as np

from segfuse import Mask
from segfuse.io.annotations import AnnotatedImage, Annotation, Category, DataSet, Shape

HEIGHT, WIDTH = 30, 40


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side]]


def data_set(images, format="coco", **fields):
    """Each image is a list of (class, points or pixels, and any further fields)."""

    def shape(drawn):
        if isinstance(drawn, np.ndarray):
            return Mask.of(drawn)
        return Shape(HEIGHT, WIDTH, [np.array(drawn, float)])

    made = {
        name: AnnotatedImage(name, HEIGHT, WIDTH, [Annotation(shape(d), n, *r) for n, d, *r in own])
        for name, own in images.items()
    }
    classes = {each[0]: Category() for own in images.values() for each in own}
    return DataSet("consensus", format, made, classes, Counter(), **fields)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in files]


def labelme(shapes, name="a.jpg"):
    plain = {"group_id": None, "description": "", "shape_type": "polygon", "flags": {}}
    return {
        "version": "5.5.0",
        "flags": {},
        "shapes": [{"label": n, "points": p, **plain, **dict(*more)} for n, p, *more in shapes],
        "imagePath": name,
        "imageData": None,
        "imageHeight": HEIGHT,
        "imageWidth": WIDTH,
    }


def cvat(shapes, name="a.jpg"):
    image = f'<image id="0" name="{name}" width="{WIDTH}" height="{HEIGHT}">{shapes}</image>'
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n{image}\n</annotations>\n'


def result(type_, value, id_="r1", from_name="label"):
    size = {"original_width": WIDTH, "original_height": HEIGHT, "image_rotation": 0}
    return {
        "id": id_,
        "type": type_,
        "from_name": from_name,
        "to_name": "img",
        "value": value,
    } | size


def polygon_result(points, name, id_="r1"):
    percent = (np.array(points) * 100 / [WIDTH, HEIGHT]).tolist()
    return result("polygonlabels", {"points": percent, "polygonlabels": [name]}, id_)


def task(address, results_by_annotator):
    annotations = [{"completed_by": who, "result": r} for who, r in results_by_annotator.items()]
    return {"data": {"image": address}, "annotations": annotations}
