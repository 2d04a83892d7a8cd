"""The calls that fuse and score annotated data sets."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Unpack

from segfuse import DataSetScores, InputError, Progress
from segfuse.data_sets import are_data_sets, is_picture, packing
from segfuse.inputs import MAP_SUFFIXES
from segfuse.io import Source, is_source, split_suffix
from segfuse_client.calls import Handle, call
from segfuse_client.job import Job, create
from segfuse_client.modes import Mode
from segfuse_client.options import DataSetEvaluateJobOptions, DataSetJobOptions
from segfuse_client.outstanding import finish
from segfuse_client.reviewing import RemoteDataSetConsensus
from segfuse_client.uploads import SCHEMES, Upload

Sources = Source | Iterable[Source]


class DataSetCalls(Handle[Mode]):
    @call
    async def fuse_data_sets(
        self,
        inputs: Sources,
        *,
        images: Sources = (),
        progress: Progress | None = None,
        **options: Unpack[DataSetJobOptions],
    ) -> RemoteDataSetConsensus[Mode]:
        """Fuse several raters' annotations of one data set, as `segfuse.fuse_data_sets` does.

        Parameters
        ----------
        inputs : iterable of path-like or bytes
            Each rater's export: a file, a folder or a zip. Photos in a folder are not sent.
        images : path-like or iterable of them, optional
            Photos, or folders or zips of them, for the server to show in a review.
        progress : callable, optional
            As for `segment`.
        **options
            Those of `segfuse.fuse_data_sets`, and those that `Client` notes.

        Returns
        -------
        RemoteDataSetConsensus

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> box = '[{"image_id": 1, "category_id": 1, "bbox": [0, 0, %d, 10]}]'
        >>> exports = [(box % width).encode() for width in (10, 12, 20)]
        >>> Client("http://127.0.0.1:8000").fuse_data_sets(exports).images["1"].objects[0].box
        (0, 0, 12, 10)
        """
        submit = partial(self.submit_data_set_fusion, inputs, images=images, **options)
        return await finish(self._mode, submit, progress)

    @call
    async def evaluate_data_set(
        self,
        results: Source,
        truth: Source,
        *,
        progress: Progress | None = None,
        **options: Unpack[DataSetEvaluateJobOptions],
    ) -> DataSetScores:
        """Score a whole data set, as `segfuse.evaluate_data_set` does.

        Parameters
        ----------
        results, truth : path-like or bytes
            Two exports, or two folders of label maps.
        progress : callable, optional
            As for `segment`.
        **options
            Those of `segfuse.evaluate_data_set`, and those that `Client` notes.

        Returns
        -------
        DataSetScores

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> box = '[{"image_id": 1, "category_id": 7, "bbox": [0, 0, %d, 10]}]'
        >>> client = Client("http://127.0.0.1:8000")
        >>> client.evaluate_data_set((box % 8).encode(), (box % 10).encode()).iou
        0.8
        """
        submit = partial(self.submit_data_set_evaluation, results, truth, **options)
        return await finish(self._mode, submit, progress, keep=False)

    @call
    async def submit_data_set_fusion(
        self, inputs: Sources, *, images: Sources = (), **options: Unpack[DataSetJobOptions]
    ) -> Job[RemoteDataSetConsensus[Mode], Mode]:
        """Start a fusion of data sets, and return once the server has accepted it.

        Parameters
        ----------
        inputs, images, **options
            As for `fuse_data_sets`.

        Returns
        -------
        Job of RemoteDataSetConsensus
        """
        files = await self._mode.compute(lambda: [*_of_exports(inputs), *_of_photos(images)])
        return await create(self._connection, "/v1/data-set-fusions", files, options)

    @call
    async def submit_data_set_evaluation(
        self, results: Source, truth: Source, **options: Unpack[DataSetEvaluateJobOptions]
    ) -> Job[DataSetScores, Mode]:
        """Start to score a data set, and return once the server has accepted the job.

        Parameters
        ----------
        results, truth, **options
            As for `evaluate_data_set`.

        Returns
        -------
        Job of DataSetScores
        """
        files = await self._mode.compute(partial(_of_evaluation, results, truth))
        return await create(self._connection, "/v1/data-set-evaluations", files, options)


def _of_exports(inputs: Sources) -> list[Upload]:
    uploads = [_of_export("inputs", each, index) for index, each in enumerate(_listed(inputs))]
    if not uploads:
        raise InputError("there is no input: give the annotations of two or more")
    return uploads


def _of_export(field: str, source: Source, index: int = 0) -> Upload:
    """Under the name that the library would give its rater."""
    if not isinstance(source, str | os.PathLike):
        return Upload(field, f"input {index}", bytes(source))
    content = None if _is_named(source) else packing.packed(Path(source))
    return Upload(field, os.fspath(source), content)


def _of_photos(images: Sources) -> list[Upload]:
    """Single photos go in one zip, since a request has only so many files."""
    uploads, photos = [], []
    for source in _listed(images):
        if not isinstance(source, str | os.PathLike):
            uploads.append(Upload("images", "images", bytes(source)))
        elif _is_named(source):
            uploads.append(Upload("images", str(source), None))
        elif (path := Path(source)).is_dir():
            uploads.append(Upload("images", str(path), packing.zip_of_folder(path, is_picture)))
        elif is_picture(path.name):
            photos.append(path)
        else:
            uploads.append(Upload("images", path.name, path))
    return uploads + ([Upload("images", "images", packing.zip_of_files(photos))] if photos else [])


def _of_evaluation(results: Source, truth: Source) -> list[Upload]:
    given = {"results": results, "truth": truth}
    paths = [Path(each) for each in given.values() if isinstance(each, str | os.PathLike)]
    if len(paths) < 2 or not all(map(Path.is_dir, paths)) or are_data_sets(paths):
        return [_of_export(field, each) for field, each in given.items()]
    return [
        Upload(field, str(path), packing.zip_of_folder(path, _is_map))
        for field, path in zip(given, paths, strict=True)
    ]


def _listed(sources: Sources) -> list[Source]:
    listed = [*sources] if isinstance(sources, Iterable) and not is_source(sources) else [sources]
    for each in listed:
        if not is_source(each):
            raise InputError(f"cannot read from type {type(each).__name__}: pass a path or bytes")
    return listed


def _is_named(source: Source) -> bool:
    return isinstance(source, str) and source.startswith(SCHEMES)


def _is_map(path: str) -> bool:
    return split_suffix(Path(path))[1] in MAP_SUFFIXES
