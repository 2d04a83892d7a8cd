"""What a user says of the object: declared once for every route, and checked against a picture."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator, Field

from segfuse.core.arrays import Bools, Doubles, Indices, Ints, Labels
from segfuse.core.options import parse_options
from segfuse.core.runs import Runs, runs_in_array, size_text
from segfuse.errors import InputError

INCLUDE, EXCLUDE = 1, 2  # the values of scribbles
MOST_CLICKS = 10_000


def _rows(values: Any, names: str) -> list[list[float]]:
    """Rows of numbers, from text like `1,2;3,4` or from anything array-like."""
    width = len(names.split(","))
    if isinstance(values, str):
        values = [row.split(",") for row in values.split(";") if row.strip()]
    try:
        rows = np.atleast_2d(np.asarray(values, float))
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"give numbers, as {names}") from None
    if rows.size and (rows.shape[1:] != (width,) or not np.isfinite(rows).all()):
        raise ValueError(f"give {width} finite numbers, as {names}")
    return rows.reshape(-1, width).tolist()


def _points(values: Any) -> list[list[float]]:
    points = [] if values is None else _rows(values, "x,y")
    if len(points) > MOST_CLICKS:
        raise ValueError(f"give at most {MOST_CLICKS:,} points, or else scribbles")
    return points


def _box(values: Any) -> list[float] | None:
    boxes = [] if values is None else _rows(values, "x,y,width,height")
    if len(boxes) > 1:
        raise ValueError("give one box for each object")
    return boxes[0] if boxes else None


def _with_area(box: tuple[float, ...] | None) -> tuple[float, ...] | None:
    if box and min(box[2:]) <= 0:
        raise ValueError("a box is x,y,width,height, and its width and height are above 0")
    return box


Points = Annotated[tuple[tuple[float, float], ...], Field(()), BeforeValidator(_points)]


class PromptOptions(TypedDict, total=False):
    """Which object to select. Places are in pixels, from the picture's top left corner."""

    include: Annotated[Points, "Points on the object, as x,y;x,y."]
    exclude: Annotated[Points, "Points that are not on the object, as x,y;x,y."]
    box: Annotated[
        tuple[float, float, float, float] | None,
        Field(None),
        BeforeValidator(_box),
        AfterValidator(_with_area),
        "A box that fits the object, as x,y,width,height.",
    ]


class Box(NamedTuple):
    """The pixels `[top:bottom, left:right]`."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def scaled(self, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> "Box":
        """The pixels that it touches, once its picture has another shape."""
        low, high = np.reshape(self, (2, 2)) * new_shape
        return Box(*(low // shape).tolist(), *(-(-high // shape)).tolist())

    def holds(self, points: Indices) -> Bools:
        """Which of some `(y, x)` lie in it."""
        return np.asarray(((points >= self[:2]) & (points < self[2:])).all(axis=1))

    def overlaps(self, runs: Runs) -> Indices:
        """How many pixels of each run it holds."""
        y, start = np.divmod(runs.bounds[:-1], runs.width)
        shared = np.minimum(start + runs.lengths, self.right) - np.maximum(start, self.left)
        return np.maximum(shared, 0) * ((self.top <= y) & (y < self.bottom))


class Strokes(NamedTuple):
    """Marked pixels, as sorted ranges of flat indices, each within a row."""

    starts: Labels
    stops: Labels

    def points(self, width: int, step: int) -> Indices:
        """`[point, (y, x)]`: each range's first pixel, and one at every `step` after it."""
        counts = -((self.starts - self.stops) // step)
        pixels = np.repeat(self.starts, counts) + step * places_within(counts)
        return np.column_stack(np.divmod(pixels, width))

    def cover(self, pixels: Labels) -> Bools:
        """Which of the pixels are marked."""
        begun = self.starts.searchsorted(pixels, "right")
        return begun > self.stops.searchsorted(pixels, "right")


class Prompt(NamedTuple):
    include: Strokes
    exclude: Strokes
    box: Box | None

    @classmethod
    def of(
        cls, options: Mapping[str, object], scribbles: ArrayLike | None, leaves: Runs
    ) -> "Prompt":
        """Check a prompt for the picture that has these leaves."""
        asked = parse_options(PromptOptions, options)
        drawn = None if scribbles is None else _checked_scribbles(scribbles, leaves)
        clicks = [_pixels(name, asked[name], leaves) for name in ("include", "exclude")]
        include, exclude = _strokes(clicks[0], drawn, INCLUDE), _strokes(clicks[1], drawn, EXCLUDE)
        for pixels, others in zip(clicks, (exclude, include), strict=True):
            _refuse(pixels[others.cover(pixels)], leaves, "is both included and excluded")
        _refuse(
            clicks[0][labels_at(leaves, clicks[0]) == 0],
            leaves,
            "has no value (it is transparent or NaN), so it cannot be included",
        )
        box = asked["box"] and _clipped(asked["box"], leaves)
        if not (include.starts.size or box):
            raise InputError("say what to select: give a point to include, a box or a scribble")
        return cls(include, exclude, box)


def labels_at(runs: Runs, pixels: Labels) -> Ints:
    """The labels of some flat pixels."""
    return runs.labels[runs.bounds.searchsorted(pixels.astype(np.int32), "right") - 1]


def leaves_at(leaves: Runs, points: Indices) -> Ints:
    """The leaf under each `(y, x)`."""
    return labels_at(leaves, points @ (leaves.width, 1))


def marked_leaves(leaves: Runs, points: Indices) -> Bools:
    """For each leaf, whether any of these `(y, x)` lies in it."""
    marked = np.zeros(leaves.labels.max() + 1, bool)
    marked[leaves_at(leaves, points)] = True
    return marked


def places_within(counts: Labels) -> Indices:
    """`arange(count)` for each count, one after another."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def _pixels(name: str, points: tuple[tuple[float, float], ...], leaves: Runs) -> Indices:
    places: Doubles = np.array(points).reshape(-1, 2)
    for x, y in places[((places < 0) | (places >= (leaves.width, leaves.height))).any(axis=1)]:
        raise InputError(
            f"{name}: the point {x:g},{y:g} is outside the picture of {size_text(leaves.shape)} "
            f"pixels: give x from 0 to {leaves.width - 1}, then y from 0 to {leaves.height - 1}"
        )
    return np.unique(places.astype(np.intp) @ (1, leaves.width))


def _clipped(box: tuple[float, float, float, float], leaves: Runs) -> Box:
    """A detector's box may reach past the picture. It holds each pixel that it touches."""
    x, y, width, height = box
    right, bottom = min(x + width, leaves.width), min(y + height, leaves.height)
    if max(x, 0) >= right or max(y, 0) >= bottom:
        raise InputError(
            f"box: {x:g},{y:g},{width:g},{height:g} is outside the picture of "
            f"{size_text(leaves.shape)} pixels: give x,y,width,height in its pixels"
        )
    return Box(int(max(y, 0)), int(max(x, 0)), math.ceil(bottom), math.ceil(right))


def _checked_scribbles(scribbles: ArrayLike, leaves: Runs) -> Runs:
    array = np.asarray(scribbles)
    if array.shape != leaves.shape:
        raise InputError(
            f"scribbles has shape {array.shape}: give one value for each pixel, {leaves.shape}"
        )
    cure = f"give {INCLUDE} to include, {EXCLUDE} to exclude and 0 elsewhere"
    if array.dtype.kind not in "buif":
        raise InputError(f"scribbles has dtype {array.dtype}: {cure}")
    bounds, values = runs_in_array(array)
    for value in values[~np.isin(values, (0, INCLUDE, EXCLUDE))]:
        raise InputError(f"scribbles holds the value {value}: {cure}")
    return Runs.of(array.shape, bounds, values)


def _strokes(clicks: Indices, scribbles: Runs | None, value: int) -> Strokes:
    if scribbles is None:
        return Strokes(clicks, clicks + 1)
    runs = np.flatnonzero(scribbles.labels == value)
    drawn = Strokes(scribbles.bounds[runs], scribbles.bounds[runs + 1])
    clicks = clicks[~drawn.cover(clicks)]
    return Strokes(*(np.sort(np.append(drawn[end], clicks + end)) for end in (0, 1)))


def _refuse(pixels: Indices, leaves: Runs, reason: str) -> None:
    if pixels.size:
        y, x = divmod(int(pixels[0]), leaves.width)
        raise InputError(f"the point {x},{y} {reason}")
