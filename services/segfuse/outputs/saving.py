"""Saving one output of a result, chosen by the file's name."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import NDArray

from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, parse_options
from segfuse.errors import InputError
from segfuse.fusion.consensus import Consensus
from segfuse.image.picture import Picture
from segfuse.image.scene import Scene
from segfuse.io.files import replacing, split_suffix
from segfuse.io.images import ReadOptions, as_picture, file_name, read_geometry
from segfuse.io.scenes import open_scene
from segfuse.io.source import Source, is_source
from segfuse.methods.segmentation import Origin, Segmentation
from segfuse.methods.tiling.result import SceneSegmentation
from segfuse.outputs.subject import PolygonOptions, Windowed
from segfuse.outputs.table import CONSENSUS_OUTPUTS, SEGMENTATION_OUTPUTS, Output


def save(
    path: str | os.PathLike[str],
    result: Segmentation | Consensus,
    image: NDArray[Any] | Source | None = None,
    *,
    output: str | None = None,
    image_name: str = "",
    regions: int | None = None,
    level: float | None = None,
    min_area: int = 0,
    simplify: float = 0,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[ReadOptions],
) -> None:
    """Write one output of a segmentation or of a consensus. Nobody ever sees half of the file.

    Both have labels.png, labels.tif, labels.npy, labels.json, overlay.png, overlay.jpg, mean.png,
    regions.json, regions.csv, regions.geojson, regions.gpkg and coco.json. A segmentation also
    has boundaries.png, ensemble.png and hierarchy.json. A consensus also has labels.nii.gz,
    labels.nii, labels.nrrd, disagreement.png, disagreement.npy, disagreement.nii.gz,
    probabilities.npy, probabilities.tif, probabilities.nii.gz, report.json and inputs.csv.

    Parameters
    ----------
    path : path-like
        The file. Unless `output` is given, the end of its name says what to write:
        `cat.overlay.png`, `cat_coco.json`, or just `cat.tif` or `cat.nii.gz` for the labels.
    result : Segmentation or Consensus
        What `segment` or `fuse` returned.
    image : ndarray, path-like or bytes, optional
        The image that was labelled, for the outputs that show or measure its colours. Its file
        also brings its name, its place on the map, and a raster's every band. The segmentation
        of a file has all that already.
    output : str, optional
        The name of the output, such as "overlay.png".
    image_name : str, optional
        The `file_name` to give the image in COCO JSON; by default that of its file.
    regions, level, min_area : optional
        Write this cut of the result's hierarchy in place of its `labels`: see `Segmentation.cut`.
    simplify : float, default 0
        Leave out the polygons' details of less than about this many pixels. No gaps open.
    limits : Limits, optional
        The largest image file to read.
    **options
        Which part of the image's file was labelled, under Other Parameters.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        If the name picks no output, or the output needs an image or a hierarchy that is lacking.

    Examples
    --------
    >>> import segfuse
    >>> image = segfuse.read_image("examples/coffee.jpg")
    >>> result = segfuse.segment(image)
    >>> segfuse.save("out/coffee.overlay.png", result, image)
    >>> segfuse.save("out/coffee.coco.json", result, regions=5)
    >>> len(segfuse.read_masks("out/coffee.coco.json"))
    5
    """
    known = CONSENSUS_OUTPUTS if isinstance(result, Consensus) else SEGMENTATION_OUTPUTS
    chosen = known.get(output or _output_for(Path(path), known))
    if chosen is None:
        raise InputError(f"{path}: end the name with, or give as output, one of {', '.join(known)}")
    if regions is not None or level is not None or min_area:
        if isinstance(result, Consensus):
            raise InputError("a consensus has one level of detail: give neither regions nor level")
        if isinstance(result, SceneSegmentation):
            result = result.recut(regions=regions, level=level, min_area=min_area)
        else:
            labels = result.cut(regions=regions, level=level, min_area=min_area)
            result = replace(result, labels=labels)
    simplify = parse_options(PolygonOptions, {"simplify": simplify})["simplify"]
    if simplify and not chosen.has_polygons:
        raise InputError(f"simplify is for polygons, and {chosen.name} has none: leave it out")
    origin = Origin() if isinstance(result, Consensus) else result._origin
    image_name = image_name or file_name(image, None) or origin.name
    with ExitStack() as stack:
        picture: Picture | Scene | None = origin.picture
        if is_source(image) and (isinstance(result, Windowed) or _is_placing(image, chosen)):
            picture = stack.enter_context(open_scene(image, limits=limits, **options))
        elif image is not None and chosen.takes_image:
            picture = as_picture(image, limits, **options)
        elif origin.reopen and chosen.takes_image:
            picture = stack.enter_context(origin.reopen())
        chosen.write(stack.enter_context(replacing(path)), result, picture, image_name, simplify)


document_options(save, {"reading": ReadOptions})


def _is_placing(image: Source, output: Output) -> bool:
    """Whether all that an output wants of the file is its place, which the header tells."""
    return not output.takes_image and read_geometry(image) is not None


def _output_for(path: Path, known: Iterable[str]) -> str:
    stem, suffix = split_suffix(path)
    suffix = suffix.replace(".tiff", ".tif")
    names = [name for name in known if split_suffix(name)[1] == suffix]
    named = [name for name in names if stem.lower().endswith(split_suffix(name)[0])]
    # A picture or a document may be many things, but an array is most likely the labels.
    return next(
        iter(
            named or (names if suffix not in (".png", ".json", ".csv") or len(names) == 1 else [])
        ),
        "",
    )
