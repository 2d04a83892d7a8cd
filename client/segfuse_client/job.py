"""A job on a server: following it, stopping it, and fetching what it made."""

import math
import os
import secrets
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import ExitStack, aclosing, suppress
from typing import Any, Generic, TypeVar, Unpack
from urllib.parse import quote

from numpy.typing import ArrayLike

from segfuse import InputError, Progress
from segfuse.io import write_atomically
from segfuse.methods import is_tiled
from segfuse.outputs import SELECTION_OUTPUTS
from segfuse_client import prompts
from segfuse_client.calls import Handle, call, resolved, stream
from segfuse_client.connection import PROMPTLY, SCENE_TIMEOUT, Connection
from segfuse_client.errors import (
    JobCanceledError,
    JobFailedError,
    NotFoundError,
    OptionError,
    ServiceError,
    UnavailableError,
)
from segfuse_client.modes import Async, Mode
from segfuse_client.options import SegmentJobOptions
from segfuse_client.results import RESULTS
from segfuse_client.retries import log
from segfuse_client.state import JobState, Status
from segfuse_client.uploads import Upload, form_fields

Result = TypeVar("Result")

LEAST_INTERVAL = 0.5  # between two looks: a crowded server answers at once


class Job(Handle[Mode], Generic[Result, Mode]):
    """A job that the server has accepted. It runs whether or not anyone waits for it.

    The methods of an `AsyncClient`'s job are awaited.

    Attributes
    ----------
    state : JobState
        The job as it was last seen. `refresh`, `wait` and `events` look again.
    id, status : str
        Those of `state`.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> job = Client("http://127.0.0.1:8000").submit("examples/cat.jpg", regions=12)
    >>> [state.status for state in job.events()][-1]
    'succeeded'
    >>> job.result().region_count
    12
    >>> png = job.download("overlay.png", "out/cat.overlay.png", regions=4)
    >>> job.fuse_again(regions=6).result().region_count
    6
    >>> job.delete()
    """

    def __init__(self, connection: Connection[Mode], described: Mapping[str, Any]) -> None:
        super().__init__(connection)
        self.state = JobState.model_validate(described)

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.status}>"

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def status(self) -> Status:
        return self.state.status

    @call
    async def refresh(self) -> "Job[Result, Mode]":
        """Fetch the job's `state`."""
        return await self._update("GET", "")

    @call
    async def wait(self, timeout: float | None = None) -> "Job[Result, Mode]":
        """Return the job once it has succeeded.

        Parameters
        ----------
        timeout : float, optional
            The most seconds to wait; by default there is no limit.

        Raises
        ------
        TimeoutError
            After `timeout`. The job runs on.
        InputError, JobFailedError, JobCanceledError
            If the job failed on its input, failed for another reason, or was canceled.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self.state.ended:
            asked = time.monotonic()
            try:
                await self._update("GET", "", until=deadline, long_poll=True)
            except UnavailableError:
                if time.monotonic() < deadline:
                    raise
            if self.state.ended:
                break
            if (now := time.monotonic()) >= deadline:
                raise TimeoutError(f"job {self.id} is still {self.status} after {timeout:g} s")
            await self._mode.sleep(min(asked + LEAST_INTERVAL, deadline) - now)
        self._check_success()
        return self

    @stream
    def events(self) -> AsyncGenerator[JobState]:
        """The job now and at each change, until it has ended. A stream that breaks is reopened."""
        return self._events()

    @call
    async def result(self, timeout: float | None = None) -> Result:
        """`wait`, and fetch the result, which is of the class that suits the job's kind."""
        return await RESULTS[self.state.kind](await resolved(self.wait(timeout)))

    @call
    async def download(
        self,
        name: str,
        to: str | os.PathLike[str] | None = None,
        *,
        regions: int | None = None,
        level: float | None = None,
        simplify: float | None = None,
        include: ArrayLike | None = None,
        exclude: ArrayLike | None = None,
        box: ArrayLike | None = None,
        scribbles: ArrayLike | None = None,
        objects: Sequence[Mapping[str, Any]] | None = None,
    ) -> bytes:
        """`wait`, and fetch one file of the result.

        Parameters
        ----------
        name : str
            An output of `segfuse.save`, such as "overlay.png", or of a selection: "cutout.png".
        to : path-like, optional
            Where to save it too.
        regions, level : optional
            Another cut of the hierarchy: see `Segmentation.cut`.
        simplify : float, optional
            For polygons: see `segfuse.save`.
        include, exclude, box, scribbles : optional
            The object to select: see `Segmentation.select`.
        objects : sequence of dict, optional
            Several objects: each with its points or box, and any `name`, `category_id` and `score`.

        Returns
        -------
        bytes

        Raises
        ------
        InputError
            If the job has no such file or cut, or the prompt is wrong.
        """
        await resolved(self.wait())
        files = [link for link in self.state.links if "." in link or link == "annotations"]
        files += SELECTION_OUTPUTS if "mask" in self.state.links else ()
        if name not in files and not name.startswith("members/"):
            raise InputError(f"the job has no file {name!r}: it has {', '.join(files) or 'none'}")
        cut = form_fields({"regions": regions, "level": level, "simplify": simplify})
        prompt = {"include": include, "exclude": exclude, "box": box, "objects": objects}
        body = await self._mode.compute(lambda: prompts.body_of(name, prompt, scribbles))
        method, path = "POST" if body else "GET", self._path(f"/{name}")
        answer = await self._connection.request(method, path, params=cut, **body)
        if warning := answer.headers.get("Segfuse-Warning"):
            log.warning(warning)
        if to is not None:
            await self._mode.compute(lambda: write_atomically(to, answer.content))
        return answer.content

    @call
    async def fuse_again(self, **options: Unpack[SegmentJobOptions]) -> "Job[Result, Mode]":
        """`wait`, and start a new job that fuses this segmentation's stored ensemble again.

        Parameters
        ----------
        **options
            Those to change, which `Client.methods` lists as `fusion_only`, and those of any job.

        Returns
        -------
        Job of RemoteSegmentation

        Raises
        ------
        InputError
            If an option is wrong, or would change the ensemble.
        """
        await resolved(self.wait())
        return await create(self._connection, job_path(self.id, "/fuse"), [], options)

    @call
    async def cancel(self) -> "Job[Result, Mode]":
        """Stop the job. One that has ended stays as it is."""
        return await self._update("POST", "/cancel")

    @call
    async def delete(self) -> None:
        """Stop the job, and remove all its data from the server."""
        with suppress(NotFoundError):  # perhaps by an attempt whose answer was lost
            await self._connection.request("DELETE", job_path(self.id))

    @call
    async def discard(self) -> None:
        """Delete the job if the server answers at once. If not, it will expire."""
        with suppress(ServiceError):
            await self._connection.request("DELETE", job_path(self.id), until=0, timeout=PROMPTLY)

    def _path(self, ending: str) -> str:
        return job_path(self.id, ending)

    async def _events(self) -> AsyncGenerator[JobState]:
        last = None
        while True:
            async with aclosing(self._connection.events(job_path(self.id, "/events"))) as events:
                async for data in events:
                    self.state = state = JobState.model_validate_json(data)
                    if state != last:
                        yield (last := state)
                    if state.ended:
                        return
            await self._mode.sleep(LEAST_INTERVAL)

    async def _follow(self, progress: Progress | None = None) -> Result:
        if progress:
            async with aclosing(self._events()) as states:
                async for state in states:
                    progress(state.stage, state.progress)
        return await resolved(self.result())

    async def _update(self, method: str, ending: str, **more: Any) -> "Job[Result, Mode]":
        described = await self._connection.json(method, job_path(self.id, ending), **more)
        self.state = JobState.model_validate(described)
        return self

    def _check_success(self) -> None:
        if self.status == "canceled":
            raise JobCanceledError(f"job {self.id} was canceled")
        if error := self.state.error:
            if error.code == "input":
                raise InputError(error.message)
            raise JobFailedError(error.message, error.code)


AsyncJob = Job[Result, Async]


def job_path(job_id: str, ending: str = "") -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}{ending}"


async def create(
    connection: Connection[Mode],
    path: str,
    uploads: Sequence[Upload],
    options: Mapping[str, object],
) -> Job[Any, Mode]:
    """Ask for a job. Every attempt carries the same idempotency key, so only one job is made."""
    fields = form_fields(options)
    headers = {"Idempotency-Key": fields.pop("idempotency_key", secrets.token_hex(16))}
    if secret := fields.pop("callback_secret", None):
        headers["Callback-Secret"] = secret.strip()
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()) or value != value.strip():
            raise OptionError(f"the {name} must be printable ASCII, with no space at either end")
    more: dict[str, Any] = {"data": fields, "headers": headers}
    if is_tiled(fields):  # the server picks its limit before it reads the form
        more |= {"params": {"working_size": fields.pop("working_size")}, "timeout": SCENE_TIMEOUT}
    with ExitStack() as opened:
        files = [each.part(opened) for each in uploads]
        described = await connection.json("POST", path, files=files, **more)
    return Job(connection, described)
