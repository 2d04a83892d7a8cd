"""The web page at `/`: static files, and the engine's tables that its controls come from."""

from flask import Blueprint, Response, jsonify

from segfuse.core import options_schema
from segfuse.data_sets import DataSetOptions
from segfuse.fusion import CRITERION_OPTIONS, DEFAULT_CRITERION
from segfuse.inputs import MapReadOptions
from segfuse.io import PALETTE, ReadOptions
from segfuse.outputs import CONSENSUS_OUTPUTS, SEGMENTATION_OUTPUTS, SELECTION_OUTPUTS
from segfuse_api.context import service

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"  # so no text can become markup, even by mistake
)

routes = Blueprint("page", __name__, static_folder="static", static_url_path="/page")


@routes.get("/")
def index() -> Response:
    return routes.send_static_file("index.html")


@routes.get("/page/tables.json")
def tables() -> Response:
    """What the page must know beyond `GET /v1/methods`. It is no part of the API."""
    return jsonify(
        criteria=[
            {
                "name": name,
                "default": name == DEFAULT_CRITERION,
                "options": options_schema(declared),
            }
            for name, declared in CRITERION_OPTIONS.items()
        ],
        data_sets=options_schema(DataSetOptions),
        reading={
            "segmentation": options_schema(ReadOptions)["properties"],
            "fusion": options_schema(MapReadOptions)["properties"],
        },
        outputs={
            "segmentation": {name: each.description for name, each in SEGMENTATION_OUTPUTS.items()},
            "selection": {name: each.description for name, each in SELECTION_OUTPUTS.items()},
            "fusion": {name: each.description for name, each in CONSENSUS_OUTPUTS.items()},
        },
        palette=PALETTE.tolist(),
        max_bytes=service().settings.max_bytes,
        max_scene_bytes=service().settings.max_scene_bytes,
    )


@routes.after_request
def _confine(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = POLICY
    return response
