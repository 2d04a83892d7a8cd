"""The library's three functions, run by a server."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, Literal, Self, TypeVar, Unpack, overload

from segfuse import InputError, Progress, Scores
from segfuse.fusion import CriterionName
from segfuse.methods import MethodName
from segfuse_client import uploads
from segfuse_client.connection import PATIENCE, Connection
from segfuse_client.errors import JobCanceledError, JobFailedError, OptionError
from segfuse_client.job import Job, create, job_path
from segfuse_client.options import FuseJobOptions, JobOptions, SegmentJobOptions
from segfuse_client.outstanding import Outstanding
from segfuse_client.results import RemoteConsensus, RemoteSegmentation
from segfuse_client.state import Status
from segfuse_client.uploads import Image, Maps, form_fields

Result = TypeVar("Result")


class Client:
    """A segfuse server. Any number of threads may share one client.

    Parameters
    ----------
    url : str
        The server's address.
    key : str, optional
        The API key, where the server wants one; by default `SEGFUSE_CLIENT_KEY`.
    patience : float, default 60
        For how many seconds to retry while the server is unreachable or busy.
    **http
        Goes to `httpx.Client`: `verify`, `proxy`, `timeout` and so on.

    Notes
    -----
    A call that takes `**options` sends them all, since a newer server may know more. Among them,
    `callback` is the URL of a webhook, `callback_secret` signs it, and an `idempotency_key` makes a
    repeated call give the same job. Any call raises `AccessError` if the key is wrong, and
    `UnavailableError` once `patience` has run out.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> with Client("http://127.0.0.1:8000") as client:
    ...     result = client.segment("examples/coffee.jpg")
    >>> result.cut(regions=12).shape
    (321, 481)
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        patience: float = PATIENCE,
        **http: Any,
    ) -> None:
        self._connection = Connection(url, key, patience, **http)

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and end any retries. Jobs run on, and results stay usable."""
        self._connection.close()

    def segment(
        self,
        image: Image,
        method: MethodName | None = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[SegmentJobOptions],
    ) -> RemoteSegmentation:
        """Divide an image into regions, as `segfuse.segment` does.

        Parameters
        ----------
        image : path-like, bytes or ndarray
            A file, its content, or any array that the library takes.
        method : str, optional
            One of `segfuse.segment`'s; by default the server's default.
        progress : callable, optional
            Called with the stage and the share that is done. If it raises, or the wait is
            interrupted, the job is deleted.
        **options
            Those of the method, `page` and `bands` for a file, and those that `Client` notes.

        Returns
        -------
        RemoteSegmentation

        Raises
        ------
        InputError
            If the image is bad or too large (`LimitError`), or an option is wrong (`OptionError`).
        ServiceError
            If the server gives no result for another reason.

        Examples
        --------
        >>> Client("http://127.0.0.1:8000").segment("examples/cat.jpg", regions=12).region_count
        12
        """
        return _finish(self.submit(image, method, **options), progress)

    def fuse(
        self,
        maps: Maps,
        criterion: CriterionName | None = None,
        *,
        names: Sequence[str] | None = None,
        progress: Progress | None = None,
        **options: Unpack[FuseJobOptions],
    ) -> RemoteConsensus:
        """Fuse several segmentations of one image into one, as `segfuse.fuse` does.

        Parameters
        ----------
        maps : iterable of path-like, bytes or ndarray
            Label maps or stacks of masks. A stack, or a file of several maps, may stand alone.
        criterion : str, optional
            One of `segfuse.fuse`'s; by default the server's default.
        names : sequence of str, optional
            What to call the maps in messages and in the report.
        progress : callable, optional
            As for `segment`.
        **options
            Those of the criterion, `image_id` for COCO JSON, and those that `Client` notes.

        Returns
        -------
        RemoteConsensus

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> import numpy as np
        >>> maps = np.array([[[0, 0, 7, 7]], [[0, 0, 7, 255]], [[0, 0, 0, 2]]])
        >>> Client("http://127.0.0.1:8000").fuse(maps, void=255).labels
        array([[0, 0, 7, 7]])
        """
        return _finish(self.submit_fusion(maps, criterion, names=names, **options), progress)

    def evaluate(self, labels: Image, truths: Image | Iterable[Image]) -> Scores:
        """Score a label map, as `segfuse.evaluate` does.

        Parameters
        ----------
        labels : path-like, bytes or ndarray
            A map of integer ids.
        truths : path-like, bytes or ndarray, or iterable of them
            One map for each annotator. A .mat file brings all its truths.

        Returns
        -------
        Scores

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> import numpy as np
        >>> Client("http://127.0.0.1:8000").evaluate(np.eye(4), 1 - np.eye(4)).covering
        1.0
        """
        job = self.submit_evaluation(labels, truths)
        scores = _finish(job, None)
        job.discard()  # the scores hold no way back to it
        return scores

    def submit(
        self, image: Image, method: MethodName | None = None, **options: Unpack[SegmentJobOptions]
    ) -> Job[RemoteSegmentation]:
        """Start a segmentation, and return once the server has accepted it.

        Parameters
        ----------
        image, method, **options
            As for `segment`.

        Returns
        -------
        Job of RemoteSegmentation
        """
        return self._submit_image(uploads.of_image(image, options), method, options)

    def submit_fusion(
        self,
        maps: Maps,
        criterion: CriterionName | None = None,
        *,
        names: Sequence[str] | None = None,
        **options: Unpack[FuseJobOptions],
    ) -> Job[RemoteConsensus]:
        """Start a fusion, and return once the server has accepted it.

        Parameters
        ----------
        maps, criterion, names, **options
            As for `fuse`.

        Returns
        -------
        Job of RemoteConsensus
        """
        files = uploads.of_maps(maps, names)
        return create(self._connection, "/v1/fusions", files, {**options, "criterion": criterion})

    def submit_evaluation(
        self, labels: Image, truths: Image | Iterable[Image], **options: Unpack[JobOptions]
    ) -> Job[Scores]:
        """Start an evaluation, and return once the server has accepted it.

        Parameters
        ----------
        labels, truths, **options
            As for `evaluate`, with the options that `Client` notes.

        Returns
        -------
        Job of Scores
        """
        files = uploads.of_evaluation(labels, truths)
        return create(self._connection, "/v1/evaluations", files, options)

    @overload
    def map(
        self,
        images: Iterable[Image],
        method: MethodName | None = ...,
        *,
        return_errors: Literal[False] = ...,
        concurrency: int = ...,
        keep: bool = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> Iterator[RemoteSegmentation]: ...

    @overload
    def map(
        self,
        images: Iterable[Image],
        method: MethodName | None = ...,
        *,
        return_errors: bool,
        concurrency: int = ...,
        keep: bool = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> Iterator[RemoteSegmentation | Exception]: ...

    def map(
        self,
        images: Iterable[Image],
        method: MethodName | None = None,
        *,
        return_errors: bool = False,
        concurrency: int = 4,
        keep: bool = False,
        **options: Unpack[SegmentJobOptions],
    ) -> Iterator[RemoteSegmentation | Exception]:
        """Segment many images, and give the results in their order.

        Parameters
        ----------
        images : iterable of path-like, bytes or ndarray
            Read only as far as needed, so it may be endless.
        method, **options
            As for `segment`, but without `idempotency_key`.
        return_errors : bool, default False
            Give a bad image's error in place of its result, and go on. An error that is not one
            image's own, such as a wrong key or option, is raised all the same.
        concurrency : int, default 4
            The most images that are sent, or whose results are held, ahead of the caller.
        keep : bool, default False
            Leave each job on the server until it expires. By default it is deleted as soon as
            its arrays are fetched. Leaving the loop early deletes the unfinished ones.

        Yields
        ------
        RemoteSegmentation or Exception

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> client = Client("http://127.0.0.1:8000")
        >>> results = client.map(["examples/cat.jpg", "missing.jpg"], return_errors=True)
        >>> [type(result).__name__ for result in results]
        ['RemoteSegmentation', 'InputError']
        """
        if uploads.is_one_image(images):
            raise InputError("map takes many images: pass a list, or Path(folder).glob('*.jpg')")
        if options.get("idempotency_key") is not None:
            raise OptionError("an idempotency_key names one job: give each image its own in submit")
        if concurrency < 1:
            raise InputError(f"concurrency={concurrency!r}: give a whole number from 1")
        outstanding, pool = Outstanding(), ThreadPoolExecutor(concurrency, "segfuse-client")

        def start(image: Image) -> Future[RemoteSegmentation | Exception]:
            # Encoded now: a source of frames may write its next one into the same array.
            try:
                files = uploads.of_image(image, options)
            except InputError as error:
                return pool.submit(failed, error)
            return pool.submit(segment, files)

        def segment(files: Sequence[uploads.Upload]) -> RemoteSegmentation | Exception:
            submit = partial(self._submit_image, files, method, options)
            try:
                with outstanding.holding(submit, keep=keep) as job:
                    return job.result()
            except (InputError, JobFailedError, JobCanceledError) as error:
                return failed(error)

        def failed(error: Exception) -> Exception:
            if return_errors and not _awaits_every_image(error):
                return error
            raise error

        started = map(start, images)
        try:
            ahead = deque(islice(started, concurrency))
            while ahead:
                yield ahead.popleft().result()
                ahead.extend(islice(started, 1))
        finally:
            outstanding.abandon()
            pool.shutdown(wait=False, cancel_futures=True)

    def job(self, job_id: str) -> Job[Any]:
        """The `Job` with this id, made earlier with the same key; else a `NotFoundError`."""
        return Job(self._connection, self._connection.json("GET", job_path(job_id)))

    def jobs(self, *, status: Status | None = None, kind: str | None = None) -> Iterator[Job[Any]]:
        """This key's jobs, newest first: all, or those of a `status` or `kind` (see `JobState`)."""
        page = self._connection.json(
            "GET", "/v1/jobs", params=form_fields({"status": status, "kind": kind})
        )
        while True:
            yield from (Job(self._connection, each) for each in page["jobs"])
            if not page["next"]:
                return
            page = self._connection.json("GET", page["next"])

    def methods(self) -> dict[str, dict[str, Any]]:
        """The server's methods by name, each with its options, and whether it is `available`."""
        return {m["name"]: m for m in self._connection.json("GET", "/v1/methods")["methods"]}

    def version(self) -> str:
        """The version of segfuse that the server runs."""
        return self._connection.json("GET", "/openapi.json")["info"]["version"]

    def _submit_image(
        self, files: Sequence[uploads.Upload], method: str | None, options: Mapping[str, object]
    ) -> Job[RemoteSegmentation]:
        return create(self._connection, "/v1/segmentations", files, {**options, "method": method})


def _awaits_every_image(error: Exception) -> bool:
    return isinstance(error, OptionError) or (
        isinstance(error, JobFailedError) and error.code == "model"
    )


def _finish(job: Job[Result], progress: Progress | None) -> Result:
    """The result of a job that the caller has no handle on, and so could not stop."""
    try:
        if progress:
            for state in job.events():
                progress(state.stage, state.progress)
        return job.result()
    except BaseException:
        if not job.state.ended:
            job.discard()
        raise
