"""A segmentation from a server. Its arrays are fetched at once, and outlive the job."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segfuse import (
    InputError,
    Mask,
    Segmentation,
    read_labels,
    read_masks,
)
from segfuse.core import NO_LIMITS, parse_options
from segfuse.io import encode_array, encode_tiff
from segfuse.methods import COMPACTNESS, PromptOptions, decode_segmentations, is_tiled
from segfuse_client import prompts
from segfuse_client.calls import Handle, call, resolved
from segfuse_client.connection import Connection
from segfuse_client.errors import NotFoundError
from segfuse_client.modes import Async, Mode
from segfuse_client.retries import log
from segfuse_client.scenes import RemoteScene
from segfuse_client.uploads import form_fields

if TYPE_CHECKING:
    from segfuse_client.job import Job


@dataclass(frozen=True, eq=False, kw_only=True)
class RemoteSegmentation(Segmentation, Handle[Mode]):
    """A `segfuse.Segmentation` from a server. Its `boundaries` come in steps of 1/255.

    The server answers `select`, `select_boxes`, `refine` and `superpixels`, for as long as it
    keeps the job. Those of an `AsyncClient`'s result are awaited.

    Attributes
    ----------
    job : Job
        The job that made it.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> Client("http://127.0.0.1:8000").segment("examples/cat.jpg").job
    <Job ... succeeded>
    """

    job: "Job[RemoteSegmentation[Mode], Mode]"

    @property
    def _connection(self) -> Connection[Mode]:  # type: ignore[override]
        return self.job._connection

    @call
    async def select(  # type: ignore[override]
        self,
        *,
        include: ArrayLike | None = None,
        exclude: ArrayLike | None = None,
        box: ArrayLike | None = None,
        scribbles: ArrayLike | None = None,
    ) -> NDArray[np.bool_]:
        """The mask of one object, as `Segmentation.select` gives it.

        Parameters
        ----------
        include, exclude, box, scribbles : array_like, optional
            As for `Segmentation.select`.

        Returns
        -------
        (H, W) ndarray of bool

        Raises
        ------
        InputError
            If the prompt is wrong, or the result has no hierarchy.
        NotFoundError
            If the server no longer has the job.

        Examples
        --------
        >>> from segfuse_client import Client
        >>> result = Client("http://127.0.0.1:8000").segment("examples/coffee.jpg")
        >>> bool(result.select(include=[(230, 110)])[110, 230])
        True
        """
        prompt = parse_options(PromptOptions, {"include": include, "exclude": exclude, "box": box})
        file = await resolved(self._served.download("mask.json", scribbles=scribbles, **prompt))
        return await self._mode.compute(lambda: _mask(file))

    @call
    async def select_boxes(self, boxes: ArrayLike) -> list[Mask]:
        """The object in each of a detector's boxes, in one request.

        Parameters
        ----------
        boxes : (n, 4) array_like
            Up to 1,000 of `(x, y, width, height)`.

        Returns
        -------
        list of Mask
            In the boxes' order. `decode` gives what `select` would for that box.

        Raises
        ------
        InputError, NotFoundError
            As for `select`.

        Examples
        --------
        >>> from segfuse_client import Client
        >>> result = Client("http://127.0.0.1:8000").segment("examples/coffee.jpg")
        >>> cup, spoon = result.select_boxes([(135, 12, 200, 245), (255, 50, 90, 220)])
        >>> cup.decode().shape
        (321, 481)
        """
        objects = [{"box": box} for box in cast(Iterable[Any], boxes)]
        file = await resolved(self._served.download("objects.json", objects=objects))
        masks = await self._mode.compute(
            lambda: read_masks(file, limits=NO_LIMITS) if objects else []
        )
        return [Mask(mask.height, mask.width, mask.counts) for mask in masks]

    @call
    async def refine(  # type: ignore[override]
        self, mask: NDArray[Any], *, kind: Literal["classes", "probabilities"] | None = None
    ) -> NDArray[Any]:
        """Snap another model's mask to the picture's edges, as `Segmentation.refine` does.

        Parameters
        ----------
        mask, kind
            As for `Segmentation.refine`.

        Returns
        -------
        ndarray
            The same kind of map, at the picture's size.

        Raises
        ------
        InputError, NotFoundError
            As for `select`.

        Examples
        --------
        >>> from segfuse_client import Client
        >>> result = Client("http://127.0.0.1:8000").segment("examples/coffee.jpg")
        >>> result.refine(result.cut(regions=4)[::8, ::8] == 2).shape
        (321, 481)
        """
        mask = np.asarray(mask)
        may_be_shades = kind is None and mask.dtype in (np.uint8, np.uint16)
        is_labels = prompts.is_labels(mask) and kind in (None, "classes") and not may_be_shades
        path = self._served._path("/refined.tif" if is_labels else "/refined.npy")
        file = await self._mode.compute(lambda: (encode_tiff if is_labels else encode_array)(mask))
        query = form_fields({"kind": "classes" if is_labels else kind})
        data = (await self._connection.request("POST", path, params=query, content=file)).content

        def decode() -> NDArray[Any]:
            if is_labels:
                return read_labels(data, limits=NO_LIMITS).astype(mask.dtype)
            return np.asarray(np.load(io.BytesIO(data)))

        return await self._mode.compute(decode)

    @call
    async def superpixels(  # type: ignore[override]
        self, count: int, *, compactness: float = COMPACTNESS
    ) -> NDArray[np.int32]:
        """An exact number of small regions, as `Segmentation.superpixels` gives them.

        Parameters
        ----------
        count, compactness
            As for `Segmentation.superpixels`.

        Returns
        -------
        (H, W) ndarray of int32

        Raises
        ------
        InputError, NotFoundError
            As for `select`.

        Examples
        --------
        >>> from segfuse_client import Client
        >>> result = Client("http://127.0.0.1:8000").segment("examples/coffee.jpg")
        >>> int(result.superpixels(500).max())
        500
        """
        again = self._served.fuse_again(
            superpixels=count, compactness=compactness, expect_prompts=False
        )
        job = await resolved(again)
        try:
            file = await resolved(job.download("labels.tif"))
        finally:
            await resolved(job.discard())
        return await self._mode.compute(lambda: _labels(file))

    @property
    def _served(self) -> "Job[RemoteSegmentation[Mode], Mode]":
        if self.hierarchy is None:
            raise InputError("this result has one level of detail: use the method hierarchy")
        if self.job.state.kind == "batch":
            raise NotFoundError("the server no longer has this image: give map keep=True")
        return self.job


AsyncSegmentation = RemoteSegmentation[Async]


async def segmentation_of(job: "Job[Any, Mode]") -> RemoteSegmentation[Mode] | RemoteScene[Mode]:
    if warning := (job.state.result or {}).get("warning"):
        log.warning(warning)
    return RemoteScene(job) if is_tiled(job.state.options) else (await segmentations_of(job))[0]


async def segmentations_of(job: "Job[Any, Mode]") -> list[RemoteSegmentation[Mode]]:
    for image in (job.state.result or {}).get("images", ()):
        if warning := image.get("warning"):
            log.warning(warning)
    file = await resolved(job.download("segmentations.npz"))
    results = decode_segmentations(RemoteSegmentation, file, job=job)
    return await job._mode.compute(lambda: list(results))


def _labels(file: bytes) -> NDArray[np.int32]:
    return read_labels(file, limits=NO_LIMITS).astype(np.int32)


def _mask(file: bytes) -> NDArray[np.bool_]:
    runs = json.loads(file)
    inside = np.repeat(np.array(runs["labels"], bool), runs["lengths"])
    return inside.reshape(runs["height"], runs["width"])
