"""Selecting objects in a file, in this process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segfuse import Limits, read_labels, segment
from segfuse.core import split_options
from segfuse.io import ReadOptions, read_picture
from segfuse.outputs import SELECTION_OUTPUTS, ObjectOptions, Selection, SourceImage
from segfuse_cli.batch.runner import Product, Work


@dataclass(frozen=True)
class Request:
    """What to select in one image."""

    image: Path
    objects: Sequence[ObjectOptions]
    scribbles: Path | None = None
    image_id: int | str = 1


def select_in_file(
    asked: Mapping[str, Any], limits: Limits, request: Request, work: Work
) -> Product:
    """`asked` has the method, its options and those for reading."""
    reading, options = split_options(ReadOptions, asked)
    picture = read_picture(request.image, limits=limits, **reading)
    scribbles = read_labels(request.scribbles, limits=limits) if request.scribbles else None
    result = segment(picture.pixels, threads=work.threads, progress=work.progress, **options)
    selection = Selection.of(result.selector, request.objects, scribbles)
    source = SourceImage(request.image.name, lambda: picture, request.image_id, picture.geometry)
    files = {name: SELECTION_OUTPUTS[name].render(selection, source) for name in work.outputs}
    return Product({"areas": selection.areas}, files)
