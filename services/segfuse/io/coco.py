"""A label map as a COCO data set of one image."""

from typing import Any

from segfuse.core.label_map import LabelMap
from segfuse.core.properties import bounding_boxes
from segfuse.io import rle


def coco_document(label_map: LabelMap, image_name: str) -> dict[str, Any]:
    """One annotation for each foreground segment, with its id and an exact RLE mask."""
    height, width = label_map.shape
    segments = label_map.foreground
    ids, boxes = label_map.ids[segments].tolist(), bounding_boxes(label_map)[segments].tolist()
    if label_map.has_class_ids:
        names = {id_: label_map.info(id_).name or str(id_) for id_ in ids}
    else:
        names = {1: "region"}

    annotations = []
    for id_, box, counts in zip(ids, boxes, rle.segment_counts(label_map, segments), strict=True):
        score = label_map.info(id_).score
        annotations.append(
            {
                "id": id_,
                "image_id": 1,
                "category_id": id_ if label_map.has_class_ids else 1,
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
        "categories": [{"id": n, "name": name, "supercategory": name} for n, name in names.items()],
        "annotations": annotations,
    }
