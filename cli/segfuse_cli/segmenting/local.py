"""Segmenting a file in this process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segfuse import Limits, segment
from segfuse.core import split_options
from segfuse.io import ReadOptions, read_picture
from segfuse.outputs import SEGMENTATION_OUTPUTS, PolygonOptions
from segfuse_cli.batch.runner import Product, Work


def segment_file(asked: Mapping[str, Any], limits: Limits, path: Path, work: Work) -> Product:
    """`asked` has the method, its options and those for reading and for polygons."""
    reading, options = split_options(ReadOptions, asked)
    polygons, options = split_options(PolygonOptions, options)
    picture = read_picture(path, limits=limits, **reading)
    result = segment(picture, threads=work.threads, progress=work.progress, **options)
    outputs = [SEGMENTATION_OUTPUTS[name] for name in work.outputs]
    files = {each.name: each.render(result, picture, path.name, **polygons) for each in outputs}
    return Product({"regions": result.region_count}, files)
