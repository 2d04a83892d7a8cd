"""The models that a server offers: those that ship, and those in the operator's folder.

A caller's text is only ever looked up among their names, and never becomes part of a path.
"""

import re
import threading
from pathlib import Path
from typing import NamedTuple

import structlog
from werkzeug.exceptions import ServiceUnavailable

from segfuse import InputError
from segfuse.core import Schema, options_schema
from segfuse.methods import SHIPPED_MODELS, Model, load_model
from segfuse_shared.settings import Settings

NAME = re.compile(r"\w[\w.-]{0,99}")
DESCRIPTION = "The fitted weights, by a name that this server offers."

log = structlog.get_logger()


class _Reading(NamedTuple):
    version: object
    """Changes whenever the file does."""
    model: Model | None


class Models:
    """Looks at the folder on each use, and reads only the files that have changed."""

    def __init__(self, settings: Settings) -> None:
        self.default, self._folder = settings.default_model, settings.model_dir
        self._readings: dict[Path, _Reading] = {}
        self._folder_fault: str | None = None
        self._lock = threading.Lock()
        if self.default not in self.offered():
            log.error("default model not offered", model=self.default)

    def offered(self, method: str = "hierarchy") -> dict[str, Model]:
        """By name, those that serve a method."""
        models = {name: load_model(name) for name in SHIPPED_MODELS} | self._in_folder()
        return {name: model for name, model in models.items() if method in model.card.levels}

    def choose(self, name: str | None, method: str) -> tuple[str, Model]:
        """The model of that name, or else the default, and never another in its place."""
        name, offered = name or self.default, self.offered(method)
        if name in offered:
            return name, offered[name]
        choices = f"give model as one of {', '.join(offered)}"
        if name in self.offered():
            raise InputError(f"the model {name!r} was not fitted for {method}: {choices}")
        if name == self.default:  # perhaps it is being replaced
            message = f"the server cannot read its default model {name!r}: try again, or {choices}"
            raise ServiceUnavailable(message, retry_after=2)
        raise InputError(f"unknown model {name!r}: {choices}")

    def schema(self, declared: type, method: str) -> Schema:
        """The JSON schema of some options, with this server's choices for `model`."""
        schema = options_schema(declared)
        if option := schema["properties"].get("model"):
            names = list(self.offered(method))
            option |= {"enum": names, "default": self.default, "description": DESCRIPTION}
        return schema

    def _in_folder(self) -> dict[str, Model]:
        with self._lock:
            self._readings = {file: self._read(file) for file in self._files()}
            return {file.stem: each.model for file, each in self._readings.items() if each.model}

    def _files(self) -> list[Path]:
        logged, self._folder_fault = self._folder_fault, None
        try:
            files = sorted(self._folder.iterdir()) if self._folder else []
        except OSError as error:
            files, self._folder_fault = [], str(error)
            if self._folder_fault != logged:
                log.error("model folder not read", cause=self._folder_fault)
        return [file for file in files if file.suffix == ".npz" and not file.name.startswith(".")]

    def _read(self, file: Path) -> _Reading:
        version, earlier = _version(file), self._readings.get(file)
        if earlier and earlier.version == version:
            return earlier
        try:
            model = _offerable(file)
        except (InputError, OSError, MemoryError) as error:  # a header may claim any size
            log.error("model not offered", file=str(file), cause=str(error))
            return _Reading(version, None)
        log.info("model offered", model=file.stem, digest=model.digest)
        return _Reading(version, model)


def _version(file: Path) -> object:
    try:
        found = file.stat()
    except OSError as error:
        return error.errno
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _offerable(file: Path) -> Model:
    if file.stem in SHIPPED_MODELS:
        raise InputError("a shipped model has that name: rename the file")
    if not NAME.fullmatch(file.stem):
        raise InputError("a name has up to 100 letters, digits, '_', '.' and '-': rename the file")
    return load_model(file)
