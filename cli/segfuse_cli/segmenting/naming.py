"""Naming each input's results so that they replace neither an input nor another's results."""

import itertools
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from segfuse.outputs import SEGMENTATION_OUTPUTS
from segfuse_cli.batch.inputs import InputFile
from segfuse_cli.batch.manifest import MANIFESTS, OutputPaths, real_path, sha256_of, uri_of

MAX_STEM_BYTES = 220  # leaves room for any ending within a file system's 255


def assign_output_paths(
    inputs: Sequence[InputFile],
    output: Path,
    force: bool,
    outputs: Collection[str] = SEGMENTATION_OUTPUTS,
    owner: str = "",
) -> dict[InputFile, OutputPaths]:
    """An input keeps its paths from earlier runs, or else takes its first name that is free."""
    protected = {_key(real_path(each.path)) for each in inputs}
    wanted = Counter(_key(each.subfolder / stem) for each in inputs for stem in _plain_stems(each))
    earlier = _earlier_paths({output / each.subfolder for each in inputs}, owner)
    taken: set[str] = set()
    assigned: dict[InputFile, OutputPaths] = {}

    def take(each: InputFile, paths: OutputPaths) -> bool:
        folder = paths.folder.resolve()
        files = {_key(folder / paths.file(name).name) for name in outputs}
        if files & protected or _key(folder / paths.stem) in taken:
            return False
        taken.add(_key(folder / paths.stem))
        assigned[each] = paths
        return True

    for each in inputs:
        if kept := earlier.get((output / each.subfolder, uri_of(each.path))):
            take(each, kept)
    for each in [each for each in inputs if each not in assigned]:
        own = [stem for stem in _plain_stems(each) if wanted[_key(each.subfolder / stem)] == 1]
        for stem in itertools.chain(own, _coded_stems(each)):
            paths = OutputPaths(output / each.subfolder, stem, owner)
            if not _belongs_to_another(paths, outputs, each.path, force) and take(each, paths):
                break
    return assigned


def _plain_stems(each: InputFile) -> list[str]:
    """For `trip/cat.jpg`: `cat`, `cat.jpg` and `trip-cat`."""
    path = each.path
    stems = path.stem, path.name, f"{path.absolute().parent.name}-{path.stem}"
    return list(dict.fromkeys(map(_shortened, stems)))


def _coded_stems(each: InputFile) -> Iterator[str]:
    """`cat-3fa85f64` and the like, without end."""
    for attempt in itertools.count():
        yield f"{_shortened(each.path.stem)}-{zlib.crc32(uri_of(each.path).encode(), attempt):08x}"


def _shortened(stem: str) -> str:
    while len(stem.encode(errors="surrogateescape")) > MAX_STEM_BYTES:
        stem = stem[:-1]
    return stem


def _earlier_paths(folders: set[Path], owner: str) -> dict[tuple[Path, str], OutputPaths]:
    assigned = [
        OutputPaths(folder, file.stem, owner)
        for folder in folders
        for file in sorted((folder / MANIFESTS / owner).glob("*.json"))
    ]
    return {(paths.folder, paths.manifest().source): paths for paths in assigned}


def _belongs_to_another(
    paths: OutputPaths, outputs: Collection[str], path: Path, force: bool
) -> bool:
    """Whether the paths hold the results of another picture. A moved file is the same one."""
    if not any(paths.file(name).exists() for name in outputs):
        return False
    manifest = paths.manifest()
    if not manifest.sha256:  # no run of ours wrote them: they may be someone's own masks
        return not force and not paths.manifest_file.exists()
    try:
        return manifest.sha256.split()[0] != sha256_of(path)
    except OSError:  # it cannot be read, so nothing will be written
        return False


def _key(path: Path) -> str:
    return str(path).casefold()  # macOS and Windows take A.png and a.png for one file
