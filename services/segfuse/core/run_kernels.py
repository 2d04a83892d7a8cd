"""Kernels on runs, whose cost follows the boundaries and not the area."""

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import NONE, Bools, Indices, Ints, Labels, distinct
from segfuse.core.runs import Runs, common_bounds


@kernel
def relabel(runs: Runs, labels: Ints) -> Runs:
    """Give each run a new label, and join the neighbours in a row that then agree."""
    bounds, kept_labels = np.empty(labels.size + 1, np.int32), np.empty(labels.size, np.int32)
    kept, next_row, previous = 0, 0, NONE
    for run, label in enumerate(labels):
        bounds[kept], kept_labels[kept] = runs.bounds[run], label
        starts_row = runs.bounds[run] == next_row
        kept += starts_row | (label != previous)
        next_row += runs.width * starts_row
        previous = label
    bounds[kept] = runs.bounds[-1]
    return Runs(
        runs.height, runs.width, bounds[: kept + 1].copy(), kept_labels[:kept].copy(), runs.depth
    )


@kernel
def boundary_pixels(runs: Runs) -> Indices:
    """In order, the flat pixels of a 2-D map whose right or lower neighbour has another label."""
    bounds, labels, width = runs.bounds, runs.labels, runs.width
    pixels, count = np.empty(bounds[-1], np.intp), 0  # pages that are never touched cost nothing
    below, position = 0, 0
    for run in range(labels.size):
        end = bounds[run + 1]
        while position < end and position + width < bounds[-1]:
            while bounds[below + 1] <= position + width:
                below += 1
            stop = min(end, bounds[below + 1] - width)
            if labels[below] != labels[run]:
                for pixel in range(position, stop):
                    pixels[count] = pixel
                    count += 1
            position = stop
        if end % width and (count == 0 or pixels[count - 1] != end - 1):
            pixels[count] = end - 1
            count += 1
    return pixels[:count].copy()


@kernel
def paint(runs: Runs, canvas: Ints) -> None:
    """Decode into an array that exists: fresh memory costs more than the filling."""
    flat = canvas.reshape(-1)
    for run, label in enumerate(runs.labels):
        flat[runs.bounds[run] : runs.bounds[run + 1]] = label


@kernel
def stretch(runs: Runs, height: int, width: int) -> Runs:
    """A 2-D map at a size no smaller: each pixel takes the label under its centre."""
    room = runs.labels.size * (height // runs.height + 1)
    bounds, labels = np.empty(room + 1, np.int32), np.empty(room, np.int32)
    first, count = 0, 0
    for y in range(height):
        row_start = (2 * y + 1) * runs.height // (2 * height) * runs.width
        while runs.bounds[first] < row_start:
            first += 1
        run = first
        while runs.bounds[run] < row_start + runs.width:
            x = runs.bounds[run] - row_start
            bounds[count] = y * width + (2 * x * width + runs.width - 1) // (2 * runs.width)
            labels[count] = runs.labels[run]
            run, count = run + 1, count + 1
    bounds[count] = height * width
    return Runs(height, width, bounds[: count + 1], labels[:count], runs.depth)


@kernel
def labels_beside(runs: Runs, pixels: Indices, dz: int, dy: int, dx: int) -> Ints:
    """The label at one offset from each of some flat pixels, in rising order; `NONE` outside."""
    found, run = np.full(pixels.size, NONE, np.int32), 0
    for index, pixel in enumerate(pixels):
        row, x = divmod(pixel, runs.width)
        z, y = divmod(row, runs.height)
        if (
            0 <= x + dx < runs.width
            and 0 <= y + dy < runs.height
            and 0 <= z + dz < max(runs.depth, 1)
        ):
            while runs.bounds[run + 1] <= pixel + (dz * runs.height + dy) * runs.width + dx:
                run += 1
            found[index] = runs.labels[run]
    return found


def renamed(runs: Runs, names: Labels) -> Runs:
    """The map in which each label has become another."""
    return relabel(runs, names.astype(np.int32)[runs.labels])


def masked(runs: Runs, mask: Runs) -> Runs:
    """The map with the label 0 wherever another has it."""
    bounds = common_bounds([runs, mask])
    labels = runs.labels_within(bounds) * (mask.labels_within(bounds) != 0)
    return relabel(runs._replace(bounds=bounds, labels=labels), labels)


def pixels_of(runs: Runs, chosen: Bools) -> Indices:
    """In order, the flat pixels of some runs."""
    lengths = runs.lengths[chosen]
    gaps = runs.bounds[:-1][chosen] - (lengths.cumsum() - lengths)
    return np.repeat(gaps, lengths) + np.arange(lengths.sum())


def repainted(runs: Runs, pixels: Indices, labels: Ints | int) -> Runs:
    """The map with other labels at some flat pixels."""
    bounds = distinct(np.concat([runs.bounds, pixels, pixels + 1], dtype=np.int32))
    own = runs.labels_within(bounds)
    own[bounds.searchsorted(pixels.astype(np.int32))] = labels
    return relabel(runs._replace(bounds=bounds, labels=own), own)
