"""Fusing one group of files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from segfuse import Limits, fuse
from segfuse.core import LabelMap, split_options
from segfuse.io import fits_png, read_picture, split_suffix
from segfuse.outputs import CONSENSUS_OUTPUTS, PolygonOptions, consensus_outputs
from segfuse_cli.batch.manifest import OutputPaths
from segfuse_cli.batch.runner import Product, Task, Work
from segfuse_cli.fusing.groups import Group
from segfuse_cli.models import as_settings

ALL = ["all"]
SUMMARY = "kind", "reason", "region_count", "disagreement", "inputs"


def fusion_task(
    group: Group, asked: Mapping[str, Any], limits: Limits, folder: Path, outputs: Sequence[str]
) -> Task:
    """`asked` has the criterion, its options and `image_id`. No `outputs` means the usual ones."""
    asked = {**asked, "weights": group.weights}
    names = list(map(str, group.files))  # they stand in the report
    settings = {
        "version": version("segfuse"),
        "names": names,
        "usual": not outputs,
        "all": outputs == ALL,
        **as_settings(asked),
    }
    subfolder, _, stem = group.name.rpartition("/")
    paths = OutputPaths(folder / subfolder, stem, "fusions")
    faults = (
        f"{annotator} has {count} files of this name: keep one"
        for annotator, count in Counter(group.folders).items()
        if count > 1
    )
    make = partial(_fuse, group, asked, limits, outputs == ALL)
    files = [*group.files, *filter(None, [group.image])]
    named = () if outputs == ALL else outputs
    return Task(group.name, files, paths, settings, make, named, next(faults, None))


def _fuse(
    group: Group, asked: Mapping[str, Any], limits: Limits, wants_all: bool, work: Work
) -> Product:
    polygons, asked = split_options(PolygonOptions, asked)
    picture = read_picture(group.image, limits=limits) if group.image else None
    consensus = fuse(
        group.files,
        image=picture,
        limits=limits,
        threads=work.threads,
        progress=work.progress,
        **asked,
    )
    label_map = consensus.label_map
    suited = consensus_outputs(
        len(label_map.shape) > 2, bool(consensus.report["classes"]), bool(picture)
    )
    usual = _labels_output(label_map, group.files), "disagreement.png", "report.json"
    contents = {}
    for name in suited if wants_all else work.outputs or usual:
        work.progress("storing", 1.0)
        image_name = group.image.name if group.image else ""
        contents[name] = CONSENSUS_OUTPUTS[name].render(consensus, picture, image_name, **polygons)
    return Product({name: consensus.report[name] for name in SUMMARY}, contents)


def _labels_output(label_map: LabelMap, files: Sequence[Path]) -> str:
    """In the inputs' own format, if PNG would lose something of them."""
    suffixes = {split_suffix(file)[1] for file in files}
    if suffixes & {".nii", ".nii.gz", ".nrrd"}:
        return "labels.nii.gz" if suffixes & {".nii", ".nii.gz"} else "labels.nrrd"
    if len(label_map.shape) > 2:
        return "labels.npy" if suffixes == {".npy"} else "labels.tif"
    return "labels.png" if fits_png(label_map) and not label_map.geometry else "labels.tif"
