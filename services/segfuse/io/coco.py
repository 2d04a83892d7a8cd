"""A label map as a COCO data set of one image."""

from typing import Any

from segfuse.core.label_map import LabelMap
from segfuse.core.properties import bounding_boxes
from segfuse.io import rle
from segfuse.io.annotations.model import numbered

REGION = None, "region"


def coco_document(label_map: LabelMap, image_name: str) -> dict[str, Any]:
    """One annotation for each foreground segment, with its id and an exact RLE mask."""
    height, width = label_map.shape
    segments = label_map.foreground
    ids, boxes = label_map.ids[segments].tolist(), bounding_boxes(label_map)[segments].tolist()
    classes = [_class_of(label_map, id_) for id_ in ids]
    known = sorted({*classes} or {REGION}, key=lambda each: (each[0] is None, each))
    category_ids = dict(zip(known, numbered([id_ for id_, _ in known]), strict=True))

    annotations = []
    masks = rle.segment_counts(label_map, segments)
    for id_, class_, box, counts in zip(ids, classes, boxes, masks, strict=True):
        score = label_map.info(id_).score
        annotations.append(
            {
                "id": id_,
                "image_id": 1,
                "category_id": category_ids[class_],
                "iscrowd": 0,
                "area": int(counts[1::2].sum()),
                "bbox": box,
                "segmentation": {"size": [height, width], "counts": rle.compress(counts)},
            }
            | ({} if score is None else {"score": score})
        )
    return {
        "info": {"description": "Regions from segfuse"},
        "licenses": [],
        "images": [{"id": 1, "file_name": image_name, "height": height, "width": width}],
        "categories": [
            {"id": n, "name": name, "supercategory": name} for (_, name), n in category_ids.items()
        ],
        "annotations": annotations,
    }


def _class_of(label_map: LabelMap, id_: int) -> tuple[int | None, str]:
    """Its category's id, where that is known, and name."""
    info = label_map.info(id_)
    category = id_ if label_map.has_class_ids else info.category
    return REGION if category is None else (category, info.name or str(category))
