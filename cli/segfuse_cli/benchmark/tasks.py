"""Scoring each sample of a data set. Its record is its task's summary, and so is kept."""

import json
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from segfuse import InputError
from segfuse.metrics.benchmark import Record, Sample, score
from segfuse_cli import console
from segfuse_cli.batch.manifest import OutputPaths
from segfuse_cli.batch.runner import Outcome, Product, Task, Work
from segfuse_cli.benchmark.sources import CandidateSource, MethodSource

FORMAT = 1  # of the records and of the report


@dataclass(frozen=True)
class Benchmark:
    """One source's results, scored into one folder."""

    source: CandidateSource
    thresholds: Sequence[float]
    folder: Path

    @property
    def settings(self) -> dict[str, Any]:
        """As JSON, what was scored and by which release."""
        return {"format": FORMAT, "version": version("segfuse"), **self.source.settings}

    def tasks(self, samples: Sequence[Sample]) -> list[Task]:
        settings = self.settings | {"thresholds": self.thresholds}
        # Each set of options keeps its own records, so that going back to one scores nothing again.
        owner = f"scores/{zlib.crc32(json.dumps(settings).encode()):08x}"
        return [
            Task(
                str(file),
                [file, sample.truth],
                OutputPaths(self.folder, sample.name, f"{owner}/{sample.split}"),
                settings,
                partial(self._score, sample),
            )
            for sample, file in zip(samples, map(self.source.file, samples), strict=True)
        ]

    def _score(self, sample: Sample, work: Work) -> Product:
        start = time.thread_time()
        candidate = self.source.candidate(sample, self.thresholds)
        seconds = time.thread_time() - start if isinstance(self.source, MethodSource) else None
        record = score(candidate, sample.truths())
        return Product(record.model_dump(mode="json") | {"seconds": seconds}, {})


def records_of(samples: Sequence[Sample], outcomes: Sequence[Outcome]) -> dict[Sample, Record]:
    """Every sample's record. Figures of a part of the data set would mislead, so none may fail."""
    statuses = Counter(outcome.status for outcome in outcomes)
    if resumed := statuses["skipped"]:
        console.warn(
            f"{console.counted(resumed, 'image')} scored before: --force scores them again"
        )
    if failed := statuses["failed"]:
        raise InputError(f"{console.counted(failed, 'image')} failed: a rerun keeps the others")
    records = (Record.model_validate(outcome.summary) for outcome in outcomes)
    return dict(zip(samples, records, strict=True))
