"""Which files are fused with which."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from segfuse import InputError
from segfuse.inputs import MAP_SUFFIXES
from segfuse.io import SUFFIXES, split_suffix
from segfuse_cli.batch.inputs import InputFile, find_inputs, is_folder
from segfuse_cli.batch.manifest import real_path


@dataclass(frozen=True)
class Group:
    """The maps of one image."""

    name: str
    """How its results' paths start, within the output folder."""

    files: Sequence[Path]
    weights: Sequence[float] | None

    folders: Sequence[Path] = ()
    """The annotator's folder of each file."""

    missing: Sequence[Path] = ()
    """The folders that have no file of this name."""

    image: Path | None = None
    """The picture that was labelled."""


def group_of_files(files: Sequence[Path], weights: Sequence[float] | None) -> Group:
    stems = {split_suffix(file)[0] for file in files}
    return Group(stems.pop() if len(stems) == 1 else "consensus", files, weights)


def groups_in_folders(
    folders: Sequence[Path], weights: Sequence[float] | None, output: Path
) -> list[Group]:
    """Files belong together if their paths within their folders differ at most in the suffix."""
    if len({real_path(folder) for folder in folders}) < max(len(folders), 2):
        raise InputError(
            "give two or more different folders, one for each annotator; "
            f"to fuse the files within one, name them: {folders[0] / '*'}"
        )
    if weights is not None and len(weights) != len(folders):
        raise InputError(
            f"there are {len(weights)} weights for {len(folders)} folders: give one for each"
        )

    found: dict[str, list[tuple[int, Path]]] = defaultdict(list)
    for index, folder in enumerate(folders):
        if real_path(output).is_relative_to(real_path(folder)):
            raise InputError(f"{output} is within {folder}: write the results somewhere else")
        for each in find_inputs([folder], MAP_SUFFIXES):
            if each.fault:
                raise InputError(f"{each.path}: {each.fault}")
            found[_name(each)].append((index, each.path))
    return [
        Group(
            name,
            [path for _, path in files],
            weights and [weights[index] for index, _ in files],
            [folders[index] for index, _ in files],
            [folder for index, folder in enumerate(folders) if index not in dict(files)],
        )
        for name, files in sorted(found.items())
    ]


def with_images(groups: Sequence[Group], given: Path) -> list[Group]:
    """`given` is the one group's picture, or a folder with one named like each group."""
    if not is_folder(given):
        if len(groups) > 1:
            raise InputError(f"{given} is one image, for {len(groups)} fusions: give their folder")
        return [replace(group, image=given) for group in groups]
    images = {_name(each): each.path for each in find_inputs([given], SUFFIXES)}
    if lacking := [group.name for group in groups if group.name not in images]:
        raise InputError(f"{given} has no image named {lacking[0]}")
    return [replace(group, image=images[group.name]) for group in groups]


def _name(file: InputFile) -> str:
    return (file.subfolder / split_suffix(file.path)[0]).as_posix()
