"""Where a task's results go, and what their folder remembers of them for reruns."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from segfuse import InputError
from segfuse.io import write_atomically

MANIFESTS = ".segfuse"  # a hidden folder beside the results


class Manifest(BaseModel):
    """Which inputs a set of results came from, and how."""

    format: Literal[1] = 1
    source: str = ""
    """The first input's `file:` URI, which any name survives."""

    sha256: str = ""
    """Of each input, separated by spaces."""

    settings: dict[str, Any] = {}
    outputs: tuple[str, ...] = ()
    """Those that were written from these inputs with these settings."""

    summary: dict[str, Any] | None = None
    """The figures that the command shows. None until the task has been done."""

    digests: dict[str, tuple[str, ...]] = {}
    """For each output, whatever its settings, the SHA-256 of what a run may have left there."""


@dataclass(frozen=True)
class OutputPaths:
    """One task's results, `folder/stem.labels.png` and so on, and their manifest."""

    folder: Path
    stem: str
    """Empty where the outputs are whole paths within the folder."""

    owner: str = ""
    """A subfolder of the manifests, so that no command takes another's results for its own."""

    def file(self, output: str) -> Path:
        return self.folder / (f"{self.stem}.{output}" if self.stem else output)

    @property
    def manifest_file(self) -> Path:
        return self.folder / MANIFESTS / self.owner / f"{self.stem or 'folder'}.json"

    @property
    def tiles_folder(self) -> Path:
        return self.manifest_file.with_suffix(".tiles")

    def manifest(self) -> Manifest:
        """A blank one if there is none, or none that can be read."""
        try:
            return Manifest.model_validate(json.loads(self.manifest_file.read_bytes()))
        except (OSError, ValueError):
            return Manifest()

    def record(self, manifest: Manifest) -> None:
        # Not pydantic's own JSON, which refuses a file name that is not Unicode.
        write_atomically(self.manifest_file, json.dumps(manifest.model_dump()).encode())

    def is_as_written(self, output: str, manifest: Manifest) -> bool:
        """Whether a file is there, and as a run left it."""
        file, digests = self.file(output), manifest.digests.get(output, ())
        # Version 0.1 kept the digests of a fusion's results apart, in a file for each.
        if self.owner and (older := self.folder / MANIFESTS / "fused" / file.name).exists():
            digests += tuple(older.read_text().split())
        return file.exists() and sha256_of(file) in digests

    def check_replaceable(self, outputs: Iterable[str], manifest: Manifest) -> None:
        """Someone may have corrected a label map, or saved a file of their own beside it."""
        for output in outputs:
            if (file := self.file(output)).exists() and not self.is_as_written(output, manifest):
                raise InputError(
                    f"{file} is not as a run wrote it: choose another folder, or --force"
                )

    def write(
        self,
        files: Mapping[str, bytes | Path],
        manifest: Manifest,
        summary: dict[str, Any] | None = None,
    ) -> Manifest:
        """Write some outputs, and record them in a manifest, which is returned. A path is moved."""
        new = {name: (sha256_of(content),) for name, content in files.items()}
        if files:
            # First, so that an interrupted run owns each file, and yet vouches for none.
            either = {name: manifest.digests.get(name, ()) + new[name] for name in new}
            self.record(manifest.model_copy(update={"digests": manifest.digests | either}))
        for name, content in files.items():
            if isinstance(content, Path):
                content.replace(self.file(name))
            else:
                write_atomically(self.file(name), content)
        outputs = tuple(dict.fromkeys([*manifest.outputs, *files]))
        done = {"outputs": outputs, "summary": summary, "digests": manifest.digests | new}
        self.record(manifest := manifest.model_copy(update=done))
        return manifest


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a link to itself


def uri_of(path: Path) -> str:
    return real_path(path).as_uri()


def sha256_of(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
