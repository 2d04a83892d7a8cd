"""Running a batch of tasks on all cores. It resumes, and a bad task costs the others nothing."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any, Literal, NamedTuple

from segfuse import InputError, Limits, ModelError, Progress
from segfuse.core import NO_LIMITS, available_cores
from segfuse.io import opened
from segfuse_cli import console
from segfuse_cli.batch.manifest import Manifest, OutputPaths, real_path, sha256_of, uri_of

NEARLY = 0.99  # done is a task whose files are written


class BatchError(Exception):
    """No input's fault. Every further one would meet it, perhaps after as long a wait."""


class Work(NamedTuple):
    """What a task is asked for."""

    outputs: Sequence[str]
    threads: int
    progress: Progress
    """Raises once the batch is stopped."""


class Product(NamedTuple):
    summary: dict[str, Any]
    """As JSON, the figures that the command shows."""
    files: Mapping[str, bytes | Path]
    """The content of each output, or the draft that holds it, on the results' file system."""


@dataclass(frozen=True, eq=False)
class Task:
    """One set of results, from some files."""

    name: str
    inputs: Sequence[Path]
    paths: OutputPaths
    settings: Mapping[str, Any]
    """As JSON, all that decides the results apart from the inputs' content."""

    make: Callable[[Work], Product]
    outputs: Sequence[str] = ()
    """None are named where it makes no files, or chooses them itself."""

    fault: str | None = None
    """Why it cannot be done, if that is known already."""


@dataclass(frozen=True)
class Outcome:
    """What became of a task."""

    task: Task
    status: Literal["done", "skipped", "failed"]
    summary: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    seconds: float | None = None
    cause: str | None = None
    """Of its failure."""
    error: str | None = None
    """The same with the task's name, unless it is no fault of this task."""


def as_json_array(outcomes: Sequence[Outcome], figure: str) -> str:
    """What `--json` prints, with one figure of each summary."""
    entries = [
        {
            "input": outcome.task.name,
            "status": outcome.status,
            figure: outcome.summary.get(figure),
            "outputs": outcome.files,
            "seconds": outcome.seconds,
            "error": outcome.error,
        }
        for outcome in outcomes
    ]
    return json.dumps(entries, default=str, indent=2)


@dataclass
class Batch:
    title: str
    threads: int | None
    """In all, by default one per core. So many tasks are under way at once."""

    limits: Limits
    force: bool
    """Do again what is done, and replace files that someone made or changed."""

    verify: bool = False
    """Whether a result that someone has changed since counts as not done."""

    on_stop: Callable[[], None] = lambda: None
    """Makes the tasks that are under way end soon, if they report no progress."""

    check: Callable[[Path], None] | None = None
    """Refuses an input, in place of the limit on its bytes."""

    in_turn: bool = False
    """Whether each task gets all the threads, because it can keep them busy."""

    _stopped: Event = field(default_factory=Event)
    _fatal: str | None = None

    def run(
        self, tasks: Sequence[Task], report: Callable[[Outcome], None] = lambda _: None
    ) -> list[Outcome]:
        """Report each outcome and name each error as it comes. Return them in the tasks' order."""
        threads = self.threads or available_cores()
        at_once = 1 if self.in_turn else min(threads, len(tasks))
        pool, said = ThreadPoolExecutor(at_once, "batch"), set()
        with console.engine_notices(), console.progress_bar(self.title, len(tasks)) as advance:
            shows = {task: console.one_step(advance) for task in tasks}
            try:
                futures = [
                    pool.submit(self._attempt, task, threads // at_once, shows[task])
                    for task in tasks
                ]
                for outcome in (future.result() for future in as_completed(futures)):
                    shows[outcome.task](1)
                    report(outcome)
                    if outcome.error and outcome.error not in said:  # many share a fatal one
                        said.add(outcome.error)
                        console.warn(f"error: {outcome.error}")
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._stopped.set()
                self.on_stop()
                pool.shutdown()
        return [future.result() for future in futures]

    def _attempt(self, task: Task, threads: int, show: Callable[[float], None]) -> Outcome:
        def go_on(stage: str, done: float) -> None:
            if self._stopped.is_set():
                raise CancelledError
            show(min(done, NEARLY))

        try:
            return self._process(task, threads, go_on)
        except (BatchError, ModelError) as error:
            self._fatal = self._fatal or str(error)
            return Outcome(task, "failed", cause=self._fatal, error=self._fatal)
        except Exception as error:
            is_plain = isinstance(error, InputError | OSError | MemoryError)
            cause = (str(error) or "out of memory") if is_plain else repr(error)
            named = f"{task.name}: {cause.removeprefix(f'{task.name}: ')}"
            return Outcome(task, "failed", cause=cause, error=named)

    def _process(self, task: Task, threads: int, progress: Progress) -> Outcome:
        if task.fault:
            raise InputError(task.fault)
        paths, earlier = task.paths, task.paths.manifest()
        manifest, seconds = self._carried_over(earlier, task), None
        missing = [
            name
            for name in task.outputs or manifest.outputs
            if self.force or not self._is_done(name, paths, manifest)
        ]
        if missing or self.force or manifest.summary is None:
            if self._fatal:
                raise BatchError(self._fatal)
            self._check_replaceable(task, missing, manifest)
            start = time.perf_counter()
            summary, files = task.make(Work(missing, threads, progress))
            self._check_replaceable(task, list(files), manifest)
            manifest = paths.write(files, manifest, summary)
            seconds = round(time.perf_counter() - start, 3)
        elif manifest != earlier:
            paths.record(manifest)
        written = {name: paths.file(name) for name in task.outputs or manifest.outputs}
        summary = manifest.summary or {}
        return Outcome(task, "skipped" if seconds is None else "done", summary, written, seconds)

    def _carried_over(self, earlier: Manifest, task: Task) -> Manifest:
        """What still holds of a manifest: all of it, unless the inputs or settings have changed."""
        for path in task.inputs:
            # Refuses a missing or huge one before hashing.
            with opened(path, None, NO_LIMITS if self.check else self.limits):
                if self.check:
                    self.check(path)
        source, sha256 = uri_of(task.inputs[0]), " ".join(map(sha256_of, task.inputs))
        settings = json.loads(json.dumps(task.settings))
        if (earlier.sha256, earlier.settings) == (sha256, settings):
            return earlier.model_copy(update={"source": source})
        return Manifest(source=source, sha256=sha256, settings=settings, digests=earlier.digests)

    def _is_done(self, output: str, paths: OutputPaths, manifest: Manifest) -> bool:
        if output not in manifest.outputs:
            return False
        return paths.is_as_written(output, manifest) if self.verify else paths.file(output).exists()

    def _check_replaceable(self, task: Task, outputs: Sequence[str], manifest: Manifest) -> None:
        inputs = set(map(real_path, task.inputs))
        for file in map(task.paths.file, outputs):
            if real_path(file) in inputs:
                raise InputError(f"{file} is one of the maps to read: write to another folder")
        if not self.force:
            task.paths.check_replaceable(outputs, manifest)
