"""Options as OpenAPI fields, which the reference page leaves empty and so at their defaults."""

from collections.abc import Collection, Iterable, Mapping

from segfuse.core import Schema, schemas_by_option
from segfuse.methods import METHOD_OPTIONS, SceneOptions, TileOptions


def of(declared: type) -> dict[str, Schema]:
    return of_any({"": declared})


def of_any(takers: Mapping[str, type], *, defaults: bool = True) -> dict[str, Schema]:
    """Every option of some named takers, such as the methods, and how they differ over it."""
    options = schemas_by_option(takers).items()
    return {name: _field(by_taker, takers, defaults) for name, by_taker in options}


def of_methods() -> dict[str, Schema]:
    """The methods' options, and those of a scene."""
    options, scene = of_any(METHOD_OPTIONS), of(SceneOptions)
    number, full = options["working_size"], scene["working_size"]
    either = {
        "anyOf": [{key: number[key] for key in ("type", "minimum", "maximum")}, {"const": "full"}],
        "description": f"{number['description']} {full['description']} That is for hierarchy.",
        "example": "",
    }
    return (
        options
        | {name: scene[name] for name in TileOptions.__annotations__}
        | {"working_size": either}
    )


def choice(names: Iterable[str], default: str, description: str) -> Schema:
    described = f"{description} Default: {default}."
    return {"type": "string", "enum": list(names), "description": described, "example": ""}


def _field(by_taker: Mapping[str, Schema], takers: Collection[str], defaults: bool) -> Schema:
    """Its range is the widest of any taker's, and its description tells the rest."""
    types = {taker: _as_text(schema) for taker, schema in by_taker.items()}
    notes = [_by_taker({taker: schema["description"] for taker, schema in by_taker.items()}, " ")]
    if len(by_taker) < len(takers):
        notes.append(f"Only for {', '.join(by_taker)}.")
    shown = {taker: _shown(schema["default"]) for taker, schema in by_taker.items()}
    if defaults and any(schema["default"] is not None for schema in by_taker.values()):
        notes.append(f"Default: {_by_taker(shown, ', ')}.")
    maxima = {taker: schema.get("maximum") for taker, schema in types.items()}
    if len(set(maxima.values())) > 1:
        notes.append(f"At most {_by_taker(maxima, ', ')}.")
    widest = max(types.values(), key=lambda schema: schema.get("maximum", 0))
    return widest | {"description": " ".join(notes), "example": ""}


def _as_text(option: Schema) -> Schema:
    field = dict(option.get("anyOf", [option])[0])  # the other choice is null
    field.pop("default", None)
    return {"type": "string"} if field["type"] == "array" else field


def _shown(default: object) -> object:
    return ",".join(default) if isinstance(default, list) else default


def _by_taker(values: Mapping[str, object], separator: str) -> str:
    """The one value of all, or each value with those that have it: `320 (fmbfm, nmf), 512 (…)`."""
    takers: dict[object, list[str]] = {}
    for taker, value in values.items():
        takers.setdefault(value, []).append(taker)
    if len(takers) == 1:
        return str(*takers)
    return separator.join(f"{value} ({', '.join(names)})" for value, names in takers.items())
