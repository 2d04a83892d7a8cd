"""A label map as a small file, from which the server gets what the library would."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from segfuse.core import NO_LIMITS, LabelMap, Masks, ValueMap
from segfuse.inputs import each_input
from segfuse.io import encode_array, encode_tiff, gzipped

RAW_SUFFIXES = ".nii", ".nrrd", ".npy", ".tif", ".tiff"
LARGE_BYTES = 2**23


def encode_map(given: Any, name: str, kind: Any) -> bytes:
    """Of an array or a stack of masks."""
    ((_, content),) = each_input([given], [name], NO_LIMITS, kind=kind)
    if isinstance(content, ValueMap):
        channels = content.decode()
        return gzipped([encode_array(channels[0] if len(channels) == 1 else channels)])
    if not isinstance(content, LabelMap):
        return _rle(content)
    if content.abstains:
        return encode_tiff(content)
    return gzipped([encode_array(content.decode())])  # in its own dtype, which a consensus keeps


def compressed(path: Path) -> bytes | None:
    """An uncompressed volume is larger than a request may be, though it holds little."""
    suffix = path.suffix.lower()
    if suffix not in RAW_SUFFIXES or not path.is_file() or path.stat().st_size < LARGE_BYTES:
        return None
    if suffix.startswith(".tif"):
        ((_, content),) = each_input([path], None, NO_LIMITS, kind="classes")
        return (
            encode_tiff(content)
            if isinstance(content, LabelMap) and content.runs.depth > 4
            else None
        )
    if suffix == ".npy" and min(np.load(path, mmap_mode="r").shape[2:], default=5) < 5:
        return None  # a picture's channels, which in a gzip file would be slices
    with path.open("rb") as file:
        return gzipped(iter(lambda: file.read(LARGE_BYTES), b""))


def _rle(masks: Masks) -> bytes:
    entries = [
        {
            "segmentation": {"size": [mask.height, mask.width], "counts": mask.counts.tolist()},
            "score": mask.score,
            "category_id": mask.category,
        }
        for mask in masks
    ]
    names = {mask.category: mask.name for mask in masks if mask.name}
    categories = [{"id": id_, "name": name} for id_, name in names.items()]
    return json.dumps(
        {"annotations": entries, "categories": categories}, separators=(",", ":")
    ).encode()
