"""Command-line flags, from the same declarations as the Python keywords and the form fields."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from cyclopts import Group, Parameter, validators
from pydantic import ByteSize, TypeAdapter

from segfuse import Device, InputError
from segfuse.core import (
    Schema,
    describe_defaults,
    describe_option,
    schemas_by_option,
)
from segfuse.methods import METHOD_OPTIONS, METHODS, SegmentOptions, parse_method_options

Command = TypeVar("Command", bound=Callable[..., Any])

METAVARS = {"array": "LIST", "integer": "INT", "number": "FLOAT", "string": "TEXT"}

METHOD_GROUP = Group.create_ordered("Method")
READING_GROUP = Group.create_ordered("Reading")
POLYGON_GROUP = Group.create_ordered("Polygons")

MethodFlag = Annotated[
    str, Parameter(group=METHOD_GROUP, help=f"How to segment: {', '.join(METHODS)}.")
]
HierarchyMethod = Annotated[
    Literal["hierarchy", "deep"],
    Parameter(group=METHOD_GROUP, help="How to analyse the image. `deep` is better, and slower."),
]
WorkingSize = Annotated[
    int,
    Parameter(
        group=METHOD_GROUP,
        help="Longest side at which the image is analysed. "
        "Raise it for small objects in a large image.",
    ),
]
OutputFolder = Annotated[Path, Parameter(alias="-o", metavar="DIR", help="Folder for the results.")]
Force = Annotated[
    bool,
    Parameter(
        negative="",
        help="Do again what is already done, and replace files that you made or changed.",
    ),
]
AsJson = Annotated[bool, Parameter(name="--json", negative="")]
ThreadCount = Annotated[
    int | None, Parameter(validator=validators.Number(gte=1), show_default="one per core")
]
DeviceFlag = Annotated[Device, Parameter(help="Where to work: cuda is an NVIDIA GPU.")]
MaxPixels = Annotated[
    int,
    Parameter(
        group=READING_GROUP,
        env_var="SEGFUSE_MAX_PIXELS",
        validator=validators.Number(gte=1),
        help="Most pixels in one input.",
    ),
]
MaxScenePixels = Annotated[
    int,
    Parameter(
        group=READING_GROUP,
        env_var="SEGFUSE_MAX_SCENE_PIXELS",
        validator=validators.Number(gte=1),
        help="Most pixels in a TIFF or .npy file at the working size full.",
    ),
]
MaxBytes = Annotated[
    int,
    Parameter(
        group=READING_GROUP,
        env_var="SEGFUSE_MAX_BYTES",
        converter=lambda _, tokens: int(TypeAdapter(ByteSize).validate_python(tokens[0].value)),
        metavar="SIZE",
        help="Most bytes in one file, as a number or like 500MB.",
    ),
]


def option_flags(group: Group, owners: Mapping[str, type]) -> Callable[[Command], Command]:
    """Give a command that ends in `**options` one flag for each option of the named owners.

    The command receives only the flags that were given, as text, for `parse_options` to check:
    so a wrong value gets the same message here as in Python and over HTTP.
    """

    def add_flags(command: Command) -> Command:
        signature = inspect.signature(command)
        named = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        options = schemas_by_option(owners).items()
        flags = [_flag(name, schemas, len(owners), group) for name, schemas in options]
        vars(command)["__signature__"] = signature.replace(parameters=named + flags)
        return command

    return add_flags


method_flags = option_flags(METHOD_GROUP, METHOD_OPTIONS)
"""Adds every method's options. Check them with `method_options`."""


def method_options(method: str, given: Mapping[str, object]) -> SegmentOptions:
    """The checked flags. One that belongs to another method is not called unknown."""
    for name in given:
        owners = [owner for owner, each in METHOD_OPTIONS.items() if name in each.__annotations__]
        if method in METHODS and method not in owners:
            raise InputError(
                f"--{name.replace('_', '-')} is no option of {method}: "
                f"leave it out, or use --method {' or '.join(owners)}"
            )
    return parse_method_options(method, given)


def _flag(
    name: str, schemas: Mapping[str, Schema], owner_count: int, group: Group
) -> inspect.Parameter:
    schema = next(iter(schemas.values()))
    kind = schema.get("anyOf", [schema])[0]["type"]  # the other choice is null
    parameter = Parameter(
        group=group,
        help=describe_option(schemas, owner_count),
        show_default=describe_defaults(schemas),
        metavar=METAVARS.get(kind),
    )
    annotation = (
        Annotated[bool | None, parameter] if kind == "boolean" else Annotated[str | None, parameter]
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
