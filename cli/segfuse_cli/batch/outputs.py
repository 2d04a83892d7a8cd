"""Checking the flags that say what to write, and where."""

from collections.abc import Collection
from pathlib import Path

from segfuse import InputError


def outputs_help(known: Collection[str]) -> str:
    return f"What to write, separated by commas: `all`, or any of {', '.join(known)}."


def output_names(text: str, known: Collection[str]) -> list[str]:
    names = list(known) if text == "all" else [name.strip() for name in text.split(",")]
    for name in names:
        if name not in known:
            raise InputError(f"unknown output {name!r}: the outputs are {', '.join(known)}")
    return names


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the output folder ({error.strerror})") from None
