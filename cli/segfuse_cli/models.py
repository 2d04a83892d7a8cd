"""`--model`. It is read once, so that a whole batch uses the model that its manifests record."""

from collections.abc import Mapping
from typing import Annotated, Any

from cyclopts import Parameter

from segfuse.methods import load_model
from segfuse_cli.flags import METHOD_GROUP

ModelFlag = Annotated[str, Parameter(group=METHOD_GROUP, metavar="NAME|FILE")]


def with_model(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with their model, if any, loaded; an `InputError` if it is wrong for them."""
    if "model" not in options:
        return {**options}
    model = load_model(options["model"])
    model.level_for(options.get("method", "hierarchy"))
    return {**options, "model": model}


def as_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """For a manifest. A model counts by its content, as an input does."""
    digest = {"model": load_model(options["model"]).digest} if "model" in options else {}
    return {**options, **digest}
