"""Finding the inputs among files and folders."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from segfuse.io import split_suffix
from segfuse.outputs import SEGMENTATION_OUTPUTS, SELECTION_OUTPUTS
from segfuse_cli.batch.manifest import OutputPaths, real_path

SELECTED = "selected"  # the owner of the manifests of `segfuse select`


@dataclass(frozen=True)
class InputFile:
    """A file to work on, or a path that should have given one."""

    path: Path
    subfolder: Path = Path()
    """Where its results go, within the output folder."""

    fault: str | None = None


def find_inputs(paths: Sequence[Path], suffixes: Collection[str]) -> list[InputFile]:
    """Each named file, and each with such a suffix under the named folders, once.

    One folder is mirrored into the output folder itself; of several, each keeps its name.
    """
    folders = {path.resolve() for path in paths if is_folder(path)}
    found: dict[Path, InputFile] = {}
    for path in paths:
        inputs = [InputFile(path)]
        if is_folder(path):
            top = Path(path.resolve().name if len(folders) > 1 else "")
            inputs = list(_files_under(path, top, suffixes, frozenset()))
        for each in inputs or [InputFile(path, fault="the folder holds no images")]:
            found.setdefault(real_path(each.path.parent) / each.path.name, each)
    return list(found.values())


def _files_under(
    folder: Path, subfolder: Path, suffixes: Collection[str], parents: frozenset[Path]
) -> Iterator[InputFile]:
    if folder.resolve() in parents:  # a link that leads back up
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield InputFile(folder, fault=f"cannot list the folder ({error.strerror})")
        return
    for path in paths:
        if path.name.startswith("."):
            continue
        if is_folder(path):
            yield from _files_under(
                path, subfolder / path.name, suffixes, parents | {folder.resolve()}
            )
        elif split_suffix(path)[1] in suffixes and not _is_result(path):
            yield InputFile(path, subfolder)


def _is_result(path: Path) -> bool:
    """Whether `segfuse segment` or `segfuse select` wrote this file."""
    return any(
        OutputPaths(path.parent, path.name.removesuffix(f".{output}"), owner).manifest_file.exists()
        for owner, outputs in (("", SEGMENTATION_OUTPUTS), (SELECTED, SELECTION_OUTPUTS))
        for output in outputs
        if path.name.endswith(f".{output}")
    )


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises where permission is lacking
