"""What the commands show: lines, errors and progress. Users' text is never taken as markup."""

import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import zip_longest
from typing import TextIO

from segfuse import InputError

SCORE_TITLES = {
    "pri": ("PRI", "higher"),
    "voi": ("VoI (bits)", "lower"),
    "covering": ("Covering", "higher"),
    "gce": ("GCE", "lower"),
    "bde": ("BDE (pixels)", "lower"),
    "boundary_precision": ("Boundary precision", "higher"),
    "boundary_recall": ("Boundary recall", "higher"),
    "boundary_f": ("Boundary F", "higher"),
}
"""Each score's name for people, and which way is better."""


def say(line: str) -> None:
    """Print one line of results."""
    _print(_printable(line), sys.stdout)


def dump(document: str) -> None:
    """Print results for a program, as they are."""
    _print(document, sys.stdout)


def warn(line: str) -> None:
    """Print one line that is not a result: an error, or a notice."""
    _print(_printable(line), sys.stderr)


def show_table(rows: Iterable[Sequence[object]], decimals: int = 3) -> None:
    """Print rows with the first column to the left, and the others to the right."""
    from rich.cells import cell_len

    def cell(value: object) -> str:
        text = f"{value:.{decimals}f}" if isinstance(value, float) else str(value)
        return "-" if value is None else _printable(text)

    cells = [list(map(cell, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip_longest(*cells, fillvalue="")]
    for first, *others in cells:
        line = first + " " * (widths[0] - cell_len(first))
        for text, width in zip(others, widths[1:], strict=False):
            line += " " * (2 + width - cell_len(text)) + text
        say(line.rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed_files(files: Iterable[object]) -> str:
    first, *others = files
    return f"{first} and {len(others)} more" if others else str(first)


@contextmanager
def fatal_errors(*kinds: type[Exception], status: int = 1) -> Iterator[None]:
    """Show such an error, and exit."""
    try:
        yield
    except kinds as error:
        warn(f"error: {error}")
        sys.exit(status)


def usage_errors() -> AbstractContextManager[None]:
    """Show an `InputError` as wrong usage, and exit with 2."""
    return fatal_errors(InputError, status=2)


def input_errors() -> AbstractContextManager[None]:
    """Show an error as the fault of a file, and exit with 1."""
    return fatal_errors(InputError, OSError)


def warn_of_gaps(skipped: Mapping[str, Mapping[str, int]], errors: Mapping[str, str]) -> None:
    """Name the shapes that each input had in vain, and the images that failed."""
    for name, kinds in skipped.items():
        warn(f"skipped in {name}: {', '.join(f'{kind} ({n:,})' for kind, n in kinds.items())}")
    for name, error in errors.items():
        warn(f"error: {name}: {error}")


@contextmanager
def engine_notices() -> Iterator[None]:
    """Show what the engine and the client have to say: that they compile, or retry."""
    logger, handler = logging.getLogger("segfuse"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Gives the function that counts one step, or a share of one. It shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda steps=1: None
        return
    from rich import progress  # slow to import
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn(title, markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(title, total=total)
        yield partial(bar.advance, task)


def one_step(advance: Callable[[float], None]) -> Callable[[float], None]:
    """Gives the function that tells how much of one step is done by now."""
    shown = 0.0

    def show(done: float) -> None:
        nonlocal shown
        done = math.floor(done * 2**20) / 2**20  # so that the parts add up to a step exactly
        advance(done - shown)
        shown = done

    return show


@contextmanager
def share_bar(title: str) -> Iterator[Callable[[str, float], None]]:
    """The same bar for one step, as the engine's callback."""
    with progress_bar(title, 1) as advance:
        show = one_step(advance)
        yield lambda stage, done: show(done)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # `head` has seen enough, but the files are still wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _printable(text: str) -> str:
    """A file's name may hold line breaks, terminal escapes and bytes that are no text."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
