"""How the engine tells its caller where it is."""

from collections.abc import Callable, Mapping
from itertools import accumulate

Progress = Callable[[str, float], None]
"""Takes the stage's name and the share of the whole run that is done. May raise to cancel."""


def ignore_progress(stage: str, done: float) -> None:
    """The callback of a caller who is not watching."""


def within(progress: Progress, part: int, parts: int) -> Progress:
    """The callback for one of several equal parts of the work, which reports from 0 to 1."""
    return lambda stage, done: progress(stage, (part + done) / parts)


def staged(progress: Progress, shares: Mapping[str, float]) -> Progress:
    """The callback for work in stages with these shares of its time. Each reports from 0 to 1."""
    starts = dict(zip(shares, accumulate(shares.values(), initial=0.0), strict=False))
    return lambda stage, done: progress(stage, min(starts[stage] + done * shares[stage], 1.0))
