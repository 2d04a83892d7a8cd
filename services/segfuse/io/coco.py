"""A label map as a COCO data set of one image."""

import io
from collections.abc import Iterator

from segfuse.core.label_map import LabelMap
from segfuse.core.properties import bounding_boxes
from segfuse.io import rle
from segfuse.io.annotations.model import numbered
from segfuse.io.encoders import encode_json, write_json_parts
from segfuse.io.numerals import filled_in, numerals

REGION = None, "region"
ANNOTATION = (
    b'{"id":%%d,"image_id":1,"category_id":%%d,"iscrowd":0,"area":%%d,"bbox":[%%s],'
    b'"segmentation":{"size":[%d,%d],"counts":"%%s"}%%s}'
)


def encode_coco(label_map: LabelMap, image_name: str) -> bytes:
    """One annotation for each foreground segment, with its id and an exact RLE mask."""
    height, width = label_map.shape
    segments, boxes = label_map.foreground, bounding_boxes(label_map)
    classes = [_class_of(label_map, id_) for id_ in label_map.ids[segments].tolist()]
    known = sorted({*classes} or {REGION}, key=lambda each: (each[0] is None, each))
    category_ids = dict(zip(known, numbered([id_ for id_, _ in known]), strict=True))

    def annotations() -> Iterator[bytes]:
        done = 0
        for masks in rle.segment_texts(label_map, segments):
            some = slice(done, done := done + len(masks))
            ids = label_map.ids[segments[some]].tolist()
            scores = (label_map.info(id_).score for id_ in ids)
            columns = (
                ids,
                [category_ids[each] for each in classes[some]],
                label_map.areas[segments[some]].tolist(),
                numerals(boxes[segments[some]]),
                [mask.replace(b"\\", b"\\\\") for mask in masks],
                [b"" if score is None else b',"score":' + encode_json(score) for score in scores],
            )
            yield filled_in(ANNOTATION % (height, width), columns)

    head = {
        "info": {"description": "Regions from segfuse"},
        "licenses": [],
        "images": [{"id": 1, "file_name": image_name, "height": height, "width": width}],
        "categories": [
            {"id": n, "name": name, "supercategory": name} for (_, name), n in category_ids.items()
        ],
    }
    file = io.BytesIO()
    file.write(encode_json(head)[:-1] + b',"annotations":')
    write_json_parts(file, annotations())
    file.write(b"}")
    return file.getvalue()


def _class_of(label_map: LabelMap, id_: int) -> tuple[int | None, str]:
    """Its category's id, where that is known, and name."""
    info = label_map.info(id_)
    category = id_ if label_map.has_class_ids else info.category
    return REGION if category is None else (category, info.name or str(category))
