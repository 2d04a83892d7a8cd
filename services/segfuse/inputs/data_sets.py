"""Taking in annotated data sets, and telling them from label maps."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from segfuse.core.limits import Limits
from segfuse.core.masks import Mask
from segfuse.errors import InputError
from segfuse.io.annotations import AnnotatedImage, DataSet, read_data_sets, yolo
from segfuse.io.annotations.shapes import rasterise_all
from segfuse.io.files import split_suffix
from segfuse.io.maps import LABEL_SUFFIXES
from segfuse.io.source import Source

DataSetSource = Source | DataSet
"""An annotation tool's export, as a file or folder, or as it was read."""

SHAPES = re.compile(r'"(shapes|from_name|segments_info)"\s*:|"segmentation"\s*:\s*\[\s*\[?\s*[-\d]')
IMAGE_ID = re.compile(r'"image_id"\s*:\s*"?([^,"}\s]+)')
SNIFFED_BYTES = 2**24


def each_data_set(sources: Iterable[DataSetSource], limits: Limits) -> list[DataSet]:
    """One for each rater. A file may hold several."""
    found = []
    for index, source in enumerate(sources):
        if isinstance(source, DataSet):
            found.append(source)
        else:
            name = f"input {index}" if isinstance(source, bytes) else None
            found += read_data_sets(source, name=name, limits=limits)
    return found


def are_data_sets(sources: Sequence[Path]) -> bool:
    """Whether some are exports, and none is a label map: beside one, an export is a map too."""
    has_map = any(split_suffix(each)[1] in LABEL_SUFFIXES for each in sources)
    return not has_map and any(map(_is_export, sources))


def check_sizes(versions: Mapping[str, AnnotatedImage]) -> None:
    """Refuse one image's annotations if they were made at different sizes."""
    (first, image), *others = versions.items()
    for rater, other in others:
        if (other.height, other.width) != (image.height, image.width):
            raise InputError(
                f"it is {image.width} x {image.height} pixels in {first}, and "
                f"{other.width} x {other.height} in {rater}: export both at one size"
            )


def masks_of(rater: str, image: AnnotatedImage) -> list[Mask]:
    """Only their pixels: they may lack the objects' names and scores."""
    shapes, masks = [each.polygons for each in image.objects], list[Mask]()
    try:
        drawn: Sequence[Mask | None] = rasterise_all(shapes, image.height, image.width)
    except InputError:  # too long together, or one is bad: each by itself will tell
        drawn = [None] * len(shapes)
    try:
        for each, polygons, mask in zip(image.objects, shapes, drawn, strict=True):
            masks.append(mask if polygons and mask else each.mask)
    except InputError as error:
        raise type(error)(f"{rater}, object {len(masks)}: {error}") from None
    return masks


def _is_export(source: Path) -> bool:
    """Whether a file or folder is a tool's export. One image's RLE masks count as a label map."""
    if not os.path.isdir(source):  # noqa: PTH112 - Path.is_dir raises where permission is lacking
        return source.suffix.lower() in (".xml", ".zip") or _has_objects(source)
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        if any(_has_objects(Path(folder, name)) for name in names):
            return True
    return False


def _has_objects(file: Path) -> bool:
    """By a look at the text, since parsing a large file twice would take seconds."""
    suffix = file.suffix.lower()
    if suffix not in (".json", ".txt", ".xml"):
        return False
    try:
        with file.open("rb") as stream:
            start = stream.read(SNIFFED_BYTES)
    except OSError:
        return False  # its reader will say why
    text = start.decode(json.detect_encoding(start), "replace")
    if suffix != ".json":
        return "<annotations" in text if suffix == ".xml" else bool(yolo.ROW.match(text))
    ids = (match[1] for match in IMAGE_ID.finditer(text))
    first = next(ids, None)
    if any(id_ != first for id_ in ids) or SHAPES.search(text):
        return True
    return '"counts"' not in text and ('"bbox"' in text or len(start) == SNIFFED_BYTES)
