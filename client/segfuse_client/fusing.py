"""The calls that fuse and score label maps."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Unpack

from segfuse import Progress, Scores
from segfuse.fusion import CriterionName
from segfuse_client import uploads
from segfuse_client.calls import Handle, call
from segfuse_client.job import Job, create
from segfuse_client.modes import Mode
from segfuse_client.options import EvaluateJobOptions, FuseJobOptions
from segfuse_client.outstanding import finish
from segfuse_client.results import RemoteConsensus
from segfuse_client.uploads import Image, Maps


class FusingCalls(Handle[Mode]):
    @call
    async def fuse(
        self,
        maps: Maps,
        criterion: CriterionName | None = None,
        *,
        image: Image | None = None,
        names: Sequence[str] | None = None,
        progress: Progress | None = None,
        **options: Unpack[FuseJobOptions],
    ) -> RemoteConsensus[Mode]:
        """Fuse several segmentations of one image into one, as `segfuse.fuse` does.

        Parameters
        ----------
        maps : iterable of path-like, bytes or ndarray
            Label maps, volumes, probabilities or stacks of masks. A stack, or a file of several
            maps, may stand alone.
        criterion : str, optional
            One of `segfuse.fuse`'s; by default the server's default.
        image : path-like, bytes or ndarray, optional
            The picture that was labelled, whose edges settle the disputed pixels.
        names : sequence of str, optional
            What to call the maps in messages and in the report.
        progress : callable, optional
            As for `segment`.
        **options
            Those of the criterion, `image_id` for COCO JSON, the name of a `model` for `image`, and
            those that `Client` notes.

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
        array([[0, 0, 7, 2]])
        """
        submit = partial(self.submit_fusion, maps, criterion, image=image, names=names, **options)
        return await finish(self._mode, submit, progress)

    @call
    async def evaluate(
        self, labels: Image, truths: Image | Iterable[Image], **options: Unpack[EvaluateJobOptions]
    ) -> Scores:
        """Score a label map, as `segfuse.evaluate` does.

        Parameters
        ----------
        labels : path-like, bytes or ndarray
            A map of integer ids.
        truths : path-like, bytes or ndarray, or iterable of them
            One map for each annotator. A .mat file brings all its truths.
        **options
            Those of `segfuse.evaluate`, and those that `Client` notes.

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
        # The scores hold no way back to the job.
        submit = partial(self.submit_evaluation, labels, truths, **options)
        return await finish(self._mode, submit, keep=False)

    @call
    async def submit_fusion(
        self,
        maps: Maps,
        criterion: CriterionName | None = None,
        *,
        image: Image | None = None,
        names: Sequence[str] | None = None,
        **options: Unpack[FuseJobOptions],
    ) -> Job[RemoteConsensus[Mode], Mode]:
        """Start a fusion, and return once the server has accepted it.

        Parameters
        ----------
        maps, criterion, image, names, **options
            As for `fuse`.

        Returns
        -------
        Job of RemoteConsensus
        """
        encode = partial(uploads.of_fusion, maps, names, image, options.get("kind"))
        files = await self._mode.compute(encode)
        fields = {**options, "criterion": criterion}
        return await create(self._connection, "/v1/fusions", files, fields)

    @call
    async def submit_evaluation(
        self, labels: Image, truths: Image | Iterable[Image], **options: Unpack[EvaluateJobOptions]
    ) -> Job[Scores, Mode]:
        """Start an evaluation, and return once the server has accepted it.

        Parameters
        ----------
        labels, truths, **options
            As for `evaluate`.

        Returns
        -------
        Job of Scores
        """
        encode = partial(uploads.of_evaluation, labels, truths, options.get("kind"))
        files = await self._mode.compute(encode)
        return await create(self._connection, "/v1/evaluations", files, options)
