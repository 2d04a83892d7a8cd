"""What the commands show: lines, errors and progress. Users' text is never taken as markup."""

import logging
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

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
    print(_printable(line), flush=True)


def warn(line: str) -> None:
    """Print one line that is not a result: an error, or a notice."""
    print(_printable(line), file=sys.stderr, flush=True)


def show_table(rows: Iterable[Sequence[object]], decimals: int = 3) -> None:
    """Print rows with the first column to the left, and the others to the right."""

    def cell(value: object) -> Text:
        text = f"{value:.{decimals}f}" if isinstance(value, float) else str(value)
        return Text("-" if value is None else _printable(text))

    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*map(cell, row))
    for column in table.columns[1:]:
        column.justify = "right"
    for line in Console(width=10_000).render_lines(table):  # so wide that no name is wrapped
        say("".join(piece.text for piece in line).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed_files(files: Iterable[object]) -> str:
    first, *others = files
    return f"{first} and {len(others)} more" if others else str(first)


@contextmanager
def usage_errors() -> Iterator[None]:
    """Show an `InputError` as wrong usage, and exit with 2."""
    try:
        yield
    except InputError as error:
        warn(f"error: {error}")
        sys.exit(2)


@contextmanager
def input_errors() -> Iterator[None]:
    """Show an error as the fault of a file, and exit with 1."""
    try:
        yield
    except (InputError, OSError) as error:
        warn(f"error: {error}")
        sys.exit(1)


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
    with Progress(
        TextColumn(title, markup=False),
        BarColumn(),
        TaskProgressColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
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


def _printable(text: str) -> str:
    """A file's name may hold line breaks, terminal escapes and bytes that are no text."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
