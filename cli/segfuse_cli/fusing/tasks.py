"""Fusing one group of files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from segfuse import Limits, fuse
from segfuse.core import split_options
from segfuse.io import MapFiles, MapReadOptions
from segfuse.outputs import CONSENSUS_OUTPUTS
from segfuse_cli.batch.manifest import OutputPaths
from segfuse_cli.batch.runner import Product, Task, Work
from segfuse_cli.fusing.groups import Group

SUMMARY = "region_count", "disagreement", "inputs"


def fusion_task(
    group: Group, asked: Mapping[str, Any], limits: Limits, folder: Path, outputs: Sequence[str]
) -> Task:
    """`asked` has the criterion, its options and `image_id`. No `outputs` means the usual ones."""
    asked = {**asked, "weights": group.weights}
    names = list(map(str, group.files))  # they stand in the report
    settings = {"version": version("segfuse"), "names": names, "usual": not outputs, **asked}
    subfolder, _, stem = group.name.rpartition("/")
    paths = OutputPaths(folder / subfolder, stem, "fusions")
    faults = (
        f"{annotator} has {count} files of this name: keep one"
        for annotator, count in Counter(group.folders).items()
        if count > 1
    )
    make = partial(_fuse, group.files, asked, limits)
    return Task(group.name, group.files, paths, settings, make, outputs, next(faults, None))


def _fuse(files: Sequence[Path], asked: Mapping[str, Any], limits: Limits, work: Work) -> Product:
    reading, options = split_options(MapReadOptions, asked)
    maps = MapFiles([(str(file), file) for file in files], limits, **reading)
    consensus = fuse(
        maps,
        names=maps.names,
        limits=limits,
        threads=work.threads,
        progress=work.progress,
        **options,
    )
    fits_png = 0 <= int(consensus.labels.min()) <= int(consensus.labels.max()) < 2**16
    usual = "labels.png" if fits_png else "labels.tif", "disagreement.png", "report.json"
    contents = {}
    for name in work.outputs or usual:
        work.progress("storing", 1.0)
        contents[name] = CONSENSUS_OUTPUTS[name].render(consensus)
    return Product({name: consensus.report[name] for name in SUMMARY}, contents)
