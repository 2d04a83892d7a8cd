"""Segmenting a file on a server."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segfuse import InputError
from segfuse.core import split_options
from segfuse.outputs import SEGMENTATION_OUTPUTS, PolygonOptions
from segfuse_cli.batch.runner import BatchError, Product, Work
from segfuse_client import (
    AccessError,
    Client,
    Job,
    JobFailedError,
    OptionError,
    ServiceError,
    UnavailableError,
)
from segfuse_client.connection import KEY_VARIABLE
from segfuse_client.modes import Sync
from segfuse_client.outstanding import Outstanding

AT_ONCE = 8  # enough to keep a small server's workers busy between uploads
FIRST_PATIENCE = 3  # a mistyped address is likelier than a restart just now


def server_version(url: str, method: str) -> str:
    """Raises what would otherwise fail every file: a wrong address or key, a method it lacks."""
    with Client(url, patience=FIRST_PATIENCE) as client:
        try:
            methods = client.methods()
        except AccessError as error:
            if error.status == 401:
                raise ServiceError(f"the server wants a valid key: set {KEY_VARIABLE}") from None
            raise
        if method not in methods:
            raise InputError(f"the server has no method {method!r}, but {', '.join(methods)}")
        if not methods[method]["available"]:
            raise ServiceError(f"the server cannot run {method}: {methods[method]['reason']}")
        return client.version()


class RemoteSegmenter:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._client = Client(url)
        self._polygons, self._options = split_options(PolygonOptions, options)
        self._outstanding = Outstanding(self._client._mode)

    def __call__(self, path: Path, work: Work) -> Product:
        async def submit() -> Job[Any]:
            return self._client.submit(path, **self._options)

        async def fetch(job: Job[Any]) -> Product:
            files = {name: self._download(job, name) for name in work.outputs}
            return Product({"regions": (job.state.result or {})["region_count"]}, files)

        try:
            return Sync.call(self._outstanding.complete(submit, fetch))
        except (AccessError, OptionError, UnavailableError) as error:
            raise BatchError(error) from None
        except (InputError, ServiceError) as error:
            if isinstance(error, JobFailedError) and error.code == "model":
                raise BatchError(error) from None
            raise InputError(str(error).removeprefix(f"{path.name}: ")) from None

    def _download(self, job: Job[Any], name: str) -> bytes:
        has_polygons = SEGMENTATION_OUTPUTS[name].has_polygons
        return job.download(name, **self._polygons if has_polygons else {})

    def stop(self) -> None:
        Sync.call(self._outstanding.abandon())
        self._client.close()
