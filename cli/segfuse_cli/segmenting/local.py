"""Segmenting a file in this process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segfuse import Limits, read_image, segment
from segfuse.core import split_options
from segfuse.image import Picture
from segfuse.io import ReadOptions
from segfuse.outputs import SEGMENTATION_OUTPUTS
from segfuse_cli.batch.runner import Product, Work


def segment_file(asked: Mapping[str, Any], limits: Limits, path: Path, work: Work) -> Product:
    """`asked` has the method, its options and those for reading."""
    reading, options = split_options(ReadOptions, asked)
    image = read_image(path, limits=limits, **reading)
    result = segment(image, threads=work.threads, progress=work.progress, **options)
    outputs = [SEGMENTATION_OUTPUTS[name] for name in work.outputs]
    picture = Picture.of(image) if any("image" in each.needs for each in outputs) else None
    files = {each.name: each.render(result, picture, path.name) for each in outputs}
    return Product({"regions": result.region_count}, files)
