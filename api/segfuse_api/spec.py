"""Pieces of the OpenAPI document that several routes share."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Annotated, Any

from flask import request
from flask_openapi.blueprint import APIBlueprint
from flask_openapi.openapi import OpenAPI
from pydantic import BaseModel, Field

from segfuse_api.problems import MEDIA_TYPE
from segfuse_api.views import Event

PROBLEM = {
    "description": "A problem document, whose `detail` names the cause and the cure",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
URL_TOO_LONG = {  # gunicorn's own answer, which the application never sees
    "description": "The URL is past 8 kB: send the options in a form",
    "content": {"text/html": {}},
}
BINARY = {"type": "string", "format": "binary"}

PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`wait=N` holds the answer for up to N seconds, until the job ends.",
    "schema": {"type": "string", "examples": ["wait=30"]},
}
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same request with the same key gives the same job, not a second one.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}
CALLBACK_SECRET = {
    "name": "Callback-Secret",
    "in": "header",
    "description": "Signs the `callback`: `whsec_`, then 24 to 64 random bytes in base64.",
    "schema": {"type": "string"},
}
CALLBACK = {
    "type": "string",
    "description": "A URL to POST the job to when it ends. It needs the header `Callback-Secret`.",
    "example": "",
}
OUTPUT = {
    "type": "string",
    "description": "Wait for the job, and answer with this file of it, such as `labels.png`.",
    "example": "",
}
WEBHOOK = {
    "summary": "A job has ended",
    "description": "Sent to its `callback`, and signed by the Standard Webhooks convention.",
    "parameters": [
        {"name": f"webhook-{name}", "in": "header", "required": True, "schema": {"type": "string"}}
        for name in ("id", "timestamp", "signature")
    ],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Event"}}},
    },
    "responses": {
        "2XX": {"description": "It is taken"},
        "410": {"description": "It is not wanted, and is not sent again"},
        "default": {"description": "It is sent again later"},
    },
}


class JobPath(BaseModel):
    id: Annotated[str, Field(pattern="^[0-9a-f]{32}$", description="The job's id.")]


def blueprint(name: str, *, public: bool = False) -> APIBlueprint:
    """A group of routes. Unless public, they are under /v1 and may need a key."""
    return APIBlueprint(
        name,
        __name__,
        url_prefix=None if public else "/v1",
        abp_tags=[{"name": name}],
        abp_security=None if public else [{"key": []}, {}],
        abp_responses={"414": URL_TOO_LONG, "422": PROBLEM, "default": PROBLEM},
        operation_id_callback=lambda *, name, **_: name,
    )


def parameters(*described: Mapping[str, Any]) -> dict[str, Any]:
    """Describe parameters that a route checks itself, with the engine's own messages."""
    return {"x-parameters": described}


def document(app: OpenAPI) -> dict[str, Any]:
    """The OpenAPI document, with those parameters and the webhook, which the library lacks."""
    whole = deepcopy(app.api_doc)
    for path in whole["paths"].values():
        for operation in path.values():
            operation.setdefault("parameters", []).extend(operation.pop("x-parameters", []))
    event = Event.model_json_schema(
        ref_template="#/components/schemas/{model}", mode="serialization"
    )
    del event["$defs"]  # the job's, which the routes have brought
    whole["components"]["schemas"]["Event"] = event
    servers = [{"url": request.script_root or "/"}]
    return whole | {"servers": servers, "webhooks": {"job_ended": {"post": WEBHOOK}}}


def file_of(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {}}}


def job_or_file(media_types: Iterable[str]) -> dict[str, Any]:
    job = {"schema": {"$ref": "#/components/schemas/JobView"}}
    content: dict[str, Any] = {name: {} for name in media_types} | {"application/json": job}
    return {"description": "The job that has ended, or its `output`", "content": content}


def download(media_type: str) -> dict[Any, Any]:
    """The answers of a route that sends a job's file."""
    return {
        200: file_of(media_type),
        304: {"description": "It still has the ETag in If-None-Match"},
    }


def in_query(schemas: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "query", "description": schema.get("description"), "schema": schema}
        for name, schema in schemas.items()
    ]


def named_input(field: str, repeated: bool) -> dict[str, Any]:
    description = (
        f"In place of the file `{field}`: `s3://BUCKET/KEY` or `file:///PATH`, in a place that the "
        "operator has listed."
    )
    url = {"type": "string", "example": ""}
    return {"description": description} | ({"type": "array", "items": url} if repeated else url)


def form(properties: Mapping[str, Any]) -> dict[str, Any]:
    """No field is required, since a file may be sent or named."""
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"multipart/form-data": {"schema": schema}}
