"""An ensemble as plain columns, for the job store and for the NumPy archive `members.npz`."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from segfuse.core.arrays import Labels, narrowed
from segfuse.core.runs import Runs
from segfuse.methods.segmentation import Member


def member_columns(
    members: Sequence[Member],
) -> tuple[list[str], list[tuple[int, ...]], list[Labels], list[Labels]]:
    """The members' names, their shapes, and their runs' lengths and labels in narrow types."""
    return (
        [member.name for member in members],
        [member.runs.shape for member in members],
        [narrowed(member.runs.lengths) for member in members],
        [narrowed(member.runs.labels) for member in members],
    )


def members_from_columns(*columns: Iterable[Any]) -> tuple[Member, ...]:
    rows = zip(*columns, strict=True)
    return tuple(Member(name, Runs.from_lengths(*runs)) for name, *runs in rows)


def encode_members(members: Sequence[Member]) -> bytes:
    """Not deflated, which would take about as long as making the ensemble did."""
    names, shapes, lengths, labels = member_columns(members)
    arrays: dict[str, Any] = {"names": names, "shapes": shapes}
    for k in range(len(members)):
        arrays |= {f"lengths_{k}": lengths[k], f"labels_{k}": labels[k]}
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()
