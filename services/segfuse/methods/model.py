"""A model is all that was fitted for `hierarchy` and `deep`: one file of plain arrays.

The file is a NumPy archive. `card` holds JSON text. Each layer has `<method>/<name>.weight` and
`<method>/<name>.bias`. Nothing here needs a kernel, since the API lists and checks models.
"""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, GetPydanticSchema
from pydantic_core import core_schema

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.io.source import Source, opened

Arrays = Mapping[str, NDArray[Any]]

FORMAT = 1
SHIPPED_FOLDER = Path(__file__).with_name("models")
SHIPPED_MODELS = ("berkeley", "open")
DEFAULT_MODEL = "berkeley"
MAX_MODEL_BYTES = 16 << 20  # packed or unpacked: ten times what a model takes


class ModelCard(BaseModel, frozen=True):
    """What a model says of itself."""

    format: Literal[1] = 1
    levels: dict[Literal["hierarchy", "deep"], Annotated[float, Field(ge=0, le=1)]]
    """The default level of each method that it serves."""
    fitted_on: str
    started_from: tuple[str, ...] = ()
    """The models that it descends from, the nearest first. Their data's terms hold for it too."""
    selection: Literal["berkeley", "open"] = "open"
    """Whose networks `select` uses. They have the terms of that model."""


@dataclass(frozen=True, eq=False)
class Model:
    """A checked model file."""

    card: ModelCard
    arrays: Arrays = field(repr=False)
    content: bytes = field(repr=False)
    digest: str
    """The file's SHA-256."""

    def arrays_for(self, method: str) -> Arrays:
        """A method's layers. Those of `deep` lie over those of `hierarchy`, for its encoder."""
        self.level_for(method)
        return part_of(self.arrays, "hierarchy") | part_of(self.arrays, method)

    def level_for(self, method: str) -> float:
        """The method's default level; an `InputError` if the model does not serve it."""
        for served, level in self.card.levels.items():
            if served == method:
                return level
        raise InputError(
            f"this model was not fitted for {method}: fit it with segfuse train --method {method}"
        )


ModelSource = str | os.PathLike[str] | Model


def _checked_source(given: object, as_text: Callable[[object], object]) -> object:
    if isinstance(given, Model):
        return given
    return as_text(os.fspath(given) if isinstance(given, os.PathLike) else given)


AnyModel = Annotated[
    ModelSource,
    GetPydanticSchema(
        lambda *_: core_schema.no_info_wrap_validator_function(
            _checked_source, core_schema.str_schema(min_length=1)
        )
    ),
]
"""The type of an option that names a model."""


class ModelOptions(TypedDict, total=False):
    """What the methods with fitted weights take."""

    model: Annotated[
        AnyModel,
        Field(DEFAULT_MODEL),
        "The fitted weights: a model's name, or a file from segfuse train.",
    ]


def load_model(model: Source | Model) -> Model:
    """A shipped model by its name, or any file; an `InputError` if it is not sound.

    `model=` takes the result, which stays the same whatever then befalls the file.
    """
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and model in SHIPPED_MODELS:
        return _shipped(model)
    if isinstance(model, str | os.PathLike) and not Path(model).is_file():
        raise InputError(
            f"unknown model {os.fspath(model)!r}: give {' or '.join(SHIPPED_MODELS)}, "
            "or the path of a file from segfuse train"
        )
    with opened(model, None, Limits(max_bytes=MAX_MODEL_BYTES)) as file:
        return _checked(file.read())


def encode_model(card: ModelCard, parts: Mapping[str, Arrays]) -> bytes:
    """The file, from each method's arrays."""
    named = {f"{method}/{name}": each for method in parts for name, each in parts[method].items()}
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, card=card.model_dump_json(), **named)
    return file.getvalue()


def part_of(arrays: Arrays, method: str) -> dict[str, NDArray[Any]]:
    prefix = f"{method}/"
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


@cache
def _shipped(name: str) -> Model:
    return _decoded((SHIPPED_FOLDER / f"{name}.npz").read_bytes())


@lru_cache(8)
def _checked(content: bytes) -> Model:
    """Kernels check no bounds, so the layers must have exactly the shapes of a shipped model's."""
    model, pattern = _decoded(content), _shipped(DEFAULT_MODEL)
    for method in {"hierarchy", *model.card.levels}:
        found, expected = part_of(model.arrays, method), part_of(pattern.arrays, method)
        for name in sorted(found.keys() | expected.keys()):
            if name not in found or name not in expected:
                raise InputError(f"the model {'has a stray' if name in found else 'lacks'} {name}")
            array = found[name]
            if array.shape != expected[name].shape or array.dtype.kind != "f":
                raise InputError(f"the model's {name} is not {expected[name].shape} real numbers")
            if not np.isfinite(array).all():
                raise InputError(f"the model's {name} has values that are not finite")
    return model


def _decoded(content: bytes) -> Model:
    foreign = InputError("this is no segfuse model: make one with segfuse train")
    if not content.startswith(b"PK"):
        raise foreign
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if "card.npy" not in archive.namelist() or unpacked > MAX_MODEL_BYTES:
            raise foreign
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    text = arrays.pop("card").item()
    if (version := json.loads(text)["format"]) > FORMAT:
        raise InputError(f"the model has format {version}, of a later segfuse: upgrade")
    card = ModelCard.model_validate_json(text)  # which refuses text that could not be sent on
    return Model(card, arrays, content, hashlib.sha256(content).hexdigest())
