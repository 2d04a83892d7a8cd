"""Segmenting a file on a server."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segfuse import InputError
from segfuse.core import split_options
from segfuse.outputs import SEGMENTATION_OUTPUTS, PolygonOptions
from segfuse_cli import console
from segfuse_cli.batch.manifest import OutputPaths
from segfuse_cli.batch.runner import BatchError, Product, Work
from segfuse_cli.segmenting.scenes import WRITING_SHARE
from segfuse_client import (
    AccessError,
    Client,
    Job,
    JobFailedError,
    OptionError,
    RemoteScene,
    ServiceError,
    UnavailableError,
)
from segfuse_client.connection import KEY_VARIABLE
from segfuse_client.modes import Sync
from segfuse_client.outstanding import Outstanding

FIRST_PATIENCE = 3  # a mistyped address is likelier than a restart just now


@console.engine_notices()
@console.fatal_errors(ServiceError)
def prepared(
    url: str, asked: Mapping[str, Any], *, names_model: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options to send, with the server's model unless they name one, and the settings.

    Stops at what would fail every file: a wrong address or key, a method or model that it lacks.
    """
    with Client(url, patience=FIRST_PATIENCE) as client:
        method, options = _method(client, asked["method"]), {**asked}
        settings = {"version": client.version(), **asked}
    if "model" in asked:
        default = method["options"]["properties"]["model"]["default"]
        name = options["model"] = asked["model"] if names_model else default
        digests = {model["name"]: model["digest"] for model in method["models"]}
        if name not in digests:
            raise InputError(
                f"the server offers no model {name!r} for {method['name']}, but "
                f"{', '.join(digests)}: with --server, --model takes such a name and never a file"
            )
        settings["model"] = digests[name]
    return options, settings


def _method(client: Client, name: str) -> dict[str, Any]:
    try:
        methods = client.methods()
    except AccessError as error:
        if error.status == 401:
            raise ServiceError(f"the server wants a valid key: set {KEY_VARIABLE}") from None
        raise
    if name not in methods:
        raise InputError(f"the server has no method {name!r}, but {', '.join(methods)}")
    if not methods[name]["available"]:
        raise ServiceError(f"the server cannot run {name}: {methods[name]['reason']}")
    return methods[name]


class RemoteSegmenter:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._client = Client(url)
        self._polygons, self._options = split_options(PolygonOptions, options)
        self._outstanding = Outstanding(self._client._mode)

    def __call__(self, path: Path, work: Work) -> Product:
        async def submit() -> Job[Any]:
            return self._client.submit(path, expect_prompts=False, **self._options)

        async def fetch(job: Job[Any]) -> Product:
            files = self._files(job, path, work)
            return Product({"regions": (job.state.result or {})["region_count"]}, files)

        try:
            return Sync.call(self._outstanding.complete(submit, fetch))
        except (AccessError, OptionError, UnavailableError) as error:
            raise BatchError(error) from None
        except (InputError, ServiceError) as error:
            if isinstance(error, JobFailedError) and error.code == "model":
                raise BatchError(error) from None
            raise InputError(str(error).removeprefix(f"{path.name}: ")) from None

    def stop(self) -> None:
        Sync.call(self._outstanding.abandon())
        self._client.close()

    def _files(self, job: Job[Any], path: Path, work: Work) -> Mapping[str, bytes | Path]:
        return {name: job.download(name, **self._options_of(name)) for name in work.outputs}

    def _options_of(self, output: str) -> Mapping[str, Any]:
        return self._polygons if SEGMENTATION_OUTPUTS[output].has_polygons else {}


class RemoteSceneSegmenter(RemoteSegmenter):
    """Shows a job's progress, and streams its outputs to drafts."""

    def __init__(
        self, url: str, options: Mapping[str, Any], paths: Mapping[Path, OutputPaths]
    ) -> None:
        super().__init__(url, options)
        self._paths = paths

    def _files(self, job: Job[Any], path: Path, work: Work) -> Mapping[str, Path]:
        for state in job.events():
            work.progress(state.stage, state.progress * (1 - WRITING_SHARE))
        scene: RemoteScene = job.result()
        drafts = {name: self._paths[path].tiles_folder / "drafts" / name for name in work.outputs}
        for name, draft in drafts.items():
            work.progress("writing", 1 - WRITING_SHARE)
            scene.save(draft, output=name, **self._options_of(name))
        return drafts
