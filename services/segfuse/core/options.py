"""Options are declared once, in a `TypedDict`, as `Annotated[type, Field(default), "Meaning."]`.

Type checkers and editors read it as keywords. Its pydantic model checks the values of every route,
and its JSON schema gives the flags, the form fields, OpenAPI, the page's controls and the help.
"""

from collections.abc import Mapping
from functools import cache
from textwrap import fill, indent
from typing import Annotated, Any, TypeVar, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    create_model,
)
from pydantic_core import core_schema

from segfuse.errors import InputError

Options = TypeVar("Options", bound=Mapping[str, object])
Schema = dict[str, Any]

BY_DEFAULT = " By default"
"""Starts the last sentence of a description, where it says what a default of None stands for."""


def listed(checked_as: Any) -> Any:
    """For an option of several values: any collection, or text with commas, becomes a tuple."""

    def split(values: object) -> object:
        if isinstance(values, str):
            return [value.strip().lower() for value in values.split(",")]
        return [values] if isinstance(values, int) else values

    return GetPydanticSchema(
        lambda _, handler: core_schema.no_info_before_validator_function(split, handler(checked_as))
    )


def parse_options(declared: type[Options], values: Mapping[str, object]) -> Options:
    """Check values, typed or as text, and fill in the defaults. An error names each bad one."""
    try:
        return cast(Options, dict(_model(declared).model_validate(values)))
    except ValidationError as error:
        raise InputError("; ".join(_explain(declared, each) for each in error.errors())) from None


def split_options(
    declared: type, values: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values that are for the declared options, and the others."""
    own = {name: value for name, value in values.items() if name in declared.__annotations__}
    return own, {name: value for name, value in values.items() if name not in own}


def options_schema(declared: type) -> Schema:
    """The JSON schema, whose `properties` are the options."""
    return _model(declared).model_json_schema()


def schemas_by_option(owners: Mapping[str, type]) -> dict[str, dict[str, Schema]]:
    """For each option of some methods or criteria, its schema in each of those that take it."""
    found: dict[str, dict[str, Schema]] = {}
    for owner, declared in owners.items():
        for name, schema in options_schema(declared)["properties"].items():
            found.setdefault(name, {})[owner] = schema
    return found


def describe_defaults(schemas: Mapping[str, Schema]) -> str:
    """An option's default as one would type it: `512 for hierarchy, deep; 320 for fmbfm`."""
    owners: dict[str, list[str]] = {}
    for owner, schema in schemas.items():
        default = schema["default"]
        if default is None:
            default = schema["description"].partition(BY_DEFAULT)[2].strip(" ,.") or "none"
        text = ", ".join(default) if isinstance(default, list) else str(default)
        owners.setdefault(text, []).append(owner)
    if len(owners) == 1:
        return next(iter(owners))
    return "; ".join(f"{text} for {', '.join(names)}" for text, names in owners.items())


def describe_option(schemas: Mapping[str, Schema], owner_count: int) -> str:
    """What an option does, without its default, and who takes it if not all do."""
    description: str = next(iter(schemas.values()))["description"].partition(BY_DEFAULT)[0]
    return description + ("" if len(schemas) == owner_count else f" For {', '.join(schemas)}.")


def document_options(function: Any, owners: Mapping[str, type]) -> None:
    """Put an entry for each option in place of `{options}` in a function's docstring."""
    head, _, tail = (function.__doc__ or "").partition("{options}")
    margin = head.rpartition("\n")[2]
    entries = (
        f"{name} : default {describe_defaults(schemas)}\n"
        + indent(fill(describe_option(schemas, len(owners)), 88), f"{margin}    ")
        for name, schemas in schemas_by_option(owners).items()
    )
    function.__doc__ = head + f"\n{margin}".join(entries) + tail


@cache
def _model(declared: type) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: Annotated[hint, Field(description=hint.__metadata__[-1])]
        for name, hint in declared.__annotations__.items()
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    return create_model(declared.__name__, __doc__=declared.__doc__, __config__=config, **fields)


def _explain(declared: type, fault: Mapping[str, Any]) -> str:
    name = fault["loc"][0]
    if fault["type"] == "extra_forbidden":
        return f"unknown option {name!r}: the options are {', '.join(declared.__annotations__)}"
    return f"{name}={fault['input']!r}: {fault['msg'].removeprefix('Value error, ')}"
