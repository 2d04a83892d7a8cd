"""A data set laid out as BSDS500 is: groundTruth/<split>/<name>.mat, images/<split>/<name>.jpg."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from segfuse.errors import InputError
from segfuse.io import LABEL_SUFFIXES, read_truths
from segfuse.io.decoders import SUFFIXES
from segfuse.metrics.truths import Truths

ARCHIVE_LEVELS = (".", "data", "BSDS500/data")  # where the data lies in the official download


@dataclass(frozen=True)
class Sample:
    """One image of a data set."""

    name: str
    split: str
    truth: Path

    image: Path | None
    """None where the folder holds only ground truths, which is enough to score given results."""

    def truths(self) -> Truths:
        return Truths(read_truths(self.truth))


def find_samples(folder: str | os.PathLike[str], splits: Sequence[str] = ()) -> list[Sample]:
    """The samples of the splits, each in order of name. Give no split where the folder has none."""
    root = _data_folder(Path(folder))
    samples = []
    for split in dict.fromkeys(splits or [""]):
        truths = files_by_name(root / "groundTruth" / split, LABEL_SUFFIXES)
        if not truths:
            raise InputError(_explain_empty(root / "groundTruth", split))
        images = files_by_name(root / "images" / split, SUFFIXES)
        samples += [Sample(name, split, truth, images.get(name)) for name, truth in truths.items()]
    return samples


def files_by_name(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """A folder's files of some kinds, by their names without the suffix, which must differ."""
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in suffixes and files.setdefault(path.stem, path) != path:
            raise InputError(f"{files[path.stem]} and {path} are for one image: keep one of them")
    return files


def _data_folder(folder: Path) -> Path:
    for level in ARCHIVE_LEVELS:
        if (folder / level / "groundTruth").is_dir():
            return folder / level
    raise InputError(f"{folder} has no groundTruth folder: name the folder that holds it")


def _explain_empty(folder: Path, split: str) -> str:
    splits = sorted(path.name for path in folder.glob("[!.]*") if path.is_dir())
    cure = f"name a split, of {', '.join(splits)}" if splits else f"{folder} has no splits"
    return f"there is no ground truth in {folder / split}: {cure}"
