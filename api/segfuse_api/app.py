"""The Flask application."""

import time
from importlib.metadata import version

import structlog
from flask import Response, g, request
from flask_openapi.openapi import OpenAPI
from flask_openapi_swagger.plugins import RegisterPlugin as Swagger  # type: ignore[import-untyped]
from structlog.contextvars import bind_contextvars, clear_contextvars

from segfuse_api import (
    access,
    data_sets,
    downloads,
    jobs,
    monitoring,
    page,
    problems,
    selections,
    spec,
    submissions,
)
from segfuse_api.context import Service
from segfuse_api.limiters import Limiters
from segfuse_api.models import Models
from segfuse_shared.settings import Settings
from segfuse_shared.store import Store

FORM_BYTES = 2**19  # allowance for a form's options and part headers
FORM_OPTIONS = 100
PARTS_PER_MAP = 3  # its file, and its item in options such as `weights`

log = structlog.get_logger()


def create_app(settings: Settings) -> OpenAPI:
    app = OpenAPI(
        __name__,
        info={
            "title": "segfuse",
            "version": version("segfuse"),
            "description": "Turn many weak segmentations of an image into one good one.",
        },
        security_schemes={"key": {"type": "http", "scheme": "bearer"}},
        validation_error_model=problems.Problem,
        validation_error_callback=problems.no_such_job,  # only paths are left to it to check
        doc_ui=False,
    )
    app.openapi_version = "3.1.0"  # nothing here needs 3.2, which few client generators read
    service = Service(settings, Store(settings), Limiters(settings), Models(settings))
    app.extensions["segfuse"] = service
    app.config.update(
        MAX_CONTENT_LENGTH=settings.max_bytes + FORM_BYTES,
        MAX_FORM_PARTS=PARTS_PER_MAP * settings.max_maps + FORM_OPTIONS,
        SWAGGER_CONFIG={"validatorUrl": None, "layout": "BaseLayout"},
    )
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.before_request(_begin)
    app.after_request(_end)
    access.register(app, settings)
    problems.register(app)
    for module in (submissions, jobs, downloads, selections, data_sets, monitoring):
        app.register_api(module.routes)

    app.register_blueprint(Swagger.register(doc_url="openapi.json"))
    app.add_url_rule("/docs", "docs", app.view_functions["swagger.swagger"])
    app.add_url_rule("/openapi.json", "openapi", lambda: spec.document(app))
    app.register_blueprint(page.routes)
    return app


def _begin() -> None:
    g.started = time.monotonic()
    clear_contextvars()
    if job_id := (request.view_args or {}).get("id"):
        bind_contextvars(job_id=job_id)


def _end(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    if request.path.startswith("/v1/"):
        response.headers.setdefault("Cache-Control", "no-store")
        log.info(
            "request",
            method=request.method,
            path=request.path,
            status=response.status_code,
            seconds=round(time.monotonic() - g.started, 3),
        )
    return response
