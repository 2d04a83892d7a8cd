"""The result of a fusion of data sets, with which it is reviewed."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segfuse import DataSetScores
from segfuse.data_sets import (
    REPORT,
    Decisions,
    FusedImage,
    image_called,
    image_of,
    packing,
    report_of,
    settle,
)
from segfuse.io import Format, write_atomically
from segfuse_client.calls import Handle, call, resolved
from segfuse_client.connection import Connection
from segfuse_client.modes import Async, Mode
from segfuse_client.uploads import form_fields

if TYPE_CHECKING:
    from segfuse_client.job import Job

PAGE_ROWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class RemoteDataSetConsensus(Handle[Mode]):
    """A `segfuse.DataSetConsensus` on a server.

    Its figures and decisions are here. The shapes stay with the job, so the server answers
    `review`, `files` and `save`. Those of an `AsyncClient`'s result are awaited.

    Attributes
    ----------
    summary, raters, ranking, images, decisions, report
        As in the library.
    job : Job
        The job that made it.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> line = '[{"image_id": 1, "category_id": %d, "bbox": [0, 0, 9, 9]}]'
    >>> exports = [(line % category).encode() for category in (7, 7, 8)]
    >>> consensus = Client("http://127.0.0.1:8000").fuse_data_sets(exports)
    >>> consensus.images["1"].objects[0].disputes
    ('class',)
    >>> consensus.take("1", 0, "input 2").save("out/reviewed")
    """

    job: "Job[RemoteDataSetConsensus[Mode], Mode]"
    summary: dict[str, Any]
    ranking: list[dict[str, Any]]
    images: Mapping[str, FusedImage]
    decisions: Decisions = field(default_factory=dict)

    @property
    def _connection(self) -> Connection[Mode]:  # type: ignore[override]
        return self.job._connection

    @property
    def raters(self) -> list[dict[str, Any]]:
        return list(self.summary["raters"])

    @property
    def report(self) -> dict[str, Any]:
        return report_of(self.summary, self.images.values(), self.decisions)

    def take(self, image: str, number: int, rater: str) -> "RemoteDataSetConsensus[Mode]":
        """The consensus in which one object is as a rater drew it. It makes no request."""
        settled = settle(self.images, image, number, rater)
        return replace(self, decisions={**self.decisions, **settled})

    @call
    async def review(self, image: str) -> dict[str, Any]:
        """One image's entry in the report, with the outline of every object and of every vote."""
        image_called(self.images, image)
        path = self.job._path(f"/images/{list(self.images).index(image)}.json")
        shown: dict[str, Any] = await self._connection.json("GET", path)
        del shown["number"]
        for number, each in enumerate(shown["objects"]):
            each["taken"] = self.decisions.get((image, number))
        return shown

    @call
    async def files(self, format: Format | None = None) -> dict[str, bytes]:
        """The content of the annotations, the report and the two tables, by their paths."""
        decisions = [
            {"image": image, "object": number, "rater": rater}
            for (image, number), rater in self.decisions.items()
        ]
        answer = await self._connection.request(
            "POST" if decisions else "GET",
            self.job._path("/consensus.zip"),
            params=form_fields({"format": format}),
            json={"decisions": decisions} if decisions else None,
        )
        return await self._mode.compute(lambda: dict(packing.unzipped(answer.content)))

    @call
    async def save(self, folder: str | os.PathLike[str], format: Format | None = None) -> None:
        """Write those files into a folder, in place of any of the same names."""
        files = await resolved(self.files(format))
        for path, content in files.items():
            await self._mode.compute(partial(write_atomically, Path(folder, path), content))


AsyncDataSetConsensus = RemoteDataSetConsensus[Async]


async def data_set_consensus_of(
    job: "Job[RemoteDataSetConsensus[Mode], Mode]",
) -> RemoteDataSetConsensus[Mode]:
    file, rows = await resolved(job.download(REPORT)), list[dict[str, Any]]()
    summary = await job._mode.compute(lambda: json.loads(file))
    while len(rows) < summary["image_count"] + len(summary["errors"]):
        page = {"start": len(rows), "limit": PAGE_ROWS}
        listed = await job._connection.json("GET", job._path("/ranking.json"), params=page)
        rows += listed["images"]
    fused = await job._mode.compute(lambda: list(map(image_of, summary.pop("images"))))
    found = {each.name: each for each in fused}
    images = {
        (name := row["image"]): found.get(name) or FusedImage(name, (), error=row["error"])
        for row in sorted(rows, key=lambda row: row["number"])
    }
    for row in rows:
        del row["number"], row["has_photo"], row["photo_error"]
    return RemoteDataSetConsensus(job, summary, rows, images)


async def data_set_scores_of(job: "Job[DataSetScores, Mode]") -> DataSetScores:
    return DataSetScores.from_dict(json.loads(await resolved(job.download("scores.json"))))
