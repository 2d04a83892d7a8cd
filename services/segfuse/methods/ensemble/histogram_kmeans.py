"""k-means on local histograms: assign by L1 distance, update by the mean.

All histograms have the same mass, so the nearest centre is the one with the largest overlap,
the sum over bins of the smaller count. Only bins that both occupy cost anything.
"""

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bools, Bytes, Indices, Ints
from segfuse.methods.ensemble.histograms import MASS, WINDOW, count_bin, sample_histograms

MAX_ROUNDS = 30
BAND_ROWS = 12  # few enough that a band's histograms stay in the cache, and most bins are empty


@kernel
def cluster_pixels(
    codes: Indices,
    table: Bytes,
    bin_count: int,
    windows: Indices,
    counts: Indices,
) -> Bytes:
    """Bin an image's colour codes, fit a model for each cluster count on some windows, and label.

    It is one kernel because threads would queue for the GIL between its steps.
    """
    bins = np.empty(codes.shape, np.uint8)
    for y in range(codes.shape[0]):
        for x in range(codes.shape[1]):
            bins[y, x] = table[np.uintp(codes[y, x])]
    samples = sample_histograms(bins, bin_count, windows)
    centres = np.empty((counts.sum(), bin_count), np.uint8)
    bounds = np.zeros(counts.size + 1, np.intp)
    for model, count in enumerate(counts):
        fitted = fit_centres(samples, count, first_sample(model, counts.size, windows.size))
        bounds[model + 1] = bounds[model] + len(fitted)
        for centre in range(len(fitted)):
            for bin_ in range(bin_count):
                centres[bounds[model] + centre, bin_] = fitted[centre, bin_]
    return label_pixels(bins, bin_count, centres, bounds)


@kernel
def fit_centres(samples: Bytes, clusters: int, first: int) -> Bytes:
    """At most `clusters` centres, `[centre, bin]`, from the distinct samples from `first` on."""
    bin_count, sample_count = samples.shape
    occupied = np.zeros(bin_count, np.bool_)
    centres = np.empty((clusters, bin_count), np.uint8)
    centres = centres[: choose_distinct(samples, first, centres)]
    for bin_ in range(bin_count):
        mass = np.uint8(0)
        for sample in range(sample_count):
            mass |= samples[bin_, sample]
        occupied[bin_] = mass != 0

    overlaps = np.empty((2, sample_count), np.uint8)
    nearest = np.empty(sample_count, np.uint8)
    assigned = np.zeros(sample_count, np.uint8)
    totals = np.zeros((len(centres) + 1, bin_count), np.int32)
    by_sample = np.zeros((sample_count, bin_count), np.uint8)  # so that a move is a few vectors
    for used in np.flatnonzero(occupied):
        for sample in range(sample_count):
            by_sample[sample, used] = samples[used, sample]
    for _ in range(MAX_ROUNDS):
        _assign(samples, occupied, centres, overlaps, nearest)
        moved = 0
        for sample in range(sample_count):
            if nearest[sample] != assigned[sample]:
                left, joined = totals[assigned[sample]], totals[nearest[sample]]
                for bin_ in range(bin_count):
                    left[bin_] -= by_sample[sample, bin_]
                    joined[bin_] += by_sample[sample, bin_]
                assigned[sample] = nearest[sample]
                moved += 1
        if moved == 0:
            break
        for centre in range(len(centres)):
            scale_to_mass(totals[centre + 1], centres[centre])
    return centres


@kernel
def label_pixels(bins: Bytes, bin_count: int, centres: Bytes, bounds: Indices) -> Bytes:
    """Each pixel's cluster, from 1, in each of the models `centres[bounds[m]:bounds[m + 1]]`.

    The models share the histograms, which exist for one band of rows at a time. The maps keep
    the row length of `bins`: their last columns mean nothing.
    """
    height, stride = bins.shape[0] - WINDOW + 1, bins.shape[1]
    clusters = np.empty((bounds.size - 1, height * stride), np.uint8)
    histograms = np.zeros((bin_count, BAND_ROWS * stride), np.uint8)
    overlaps = np.empty((2, BAND_ROWS * stride), np.uint8)
    occupied = np.empty(bin_count, np.bool_)
    for top in range(0, height, BAND_ROWS):
        bottom = min(top + BAND_ROWS, height)
        band = bins.reshape(-1)[top * stride : (bottom + WINDOW - 1) * stride]
        occupied[:] = False
        for bin_ in band:
            occupied[bin_] = True
        for bin_ in range(bin_count):
            if occupied[bin_] and centres[: bounds[-1], bin_].any():
                columns = overlaps[0, : (bottom - top) * stride]
                count_bin(band, stride, np.uint8(bin_), columns, histograms[bin_])
        for model in range(len(clusters)):
            nearest = clusters[model, top * stride : bottom * stride]
            _assign(
                histograms, occupied, centres[bounds[model] : bounds[model + 1]], overlaps, nearest
            )
    return clusters.reshape(len(clusters), height, stride)


@inline
def _assign(
    histograms: Bytes, occupied: Bools, centres: Bytes, scratch: Bytes, nearest: Bytes
) -> None:
    """Number each window's nearest centre from 1. The first wins a tie."""
    overlap, best = scratch[0], scratch[1]
    for window in range(nearest.size):
        overlap[window], best[window], nearest[window] = 0, 0, 1
    for centre in range(len(centres)):
        for bin_ in range(occupied.size):
            mass, masses = centres[centre, bin_], histograms[bin_]
            if mass and occupied[bin_]:
                for window in range(nearest.size):
                    overlap[window] += min(masses[window], mass)
        number = np.uint8(centre + 1)
        for window in range(nearest.size):
            nearest[window] = max(
                nearest[window], np.uint8(number * (overlap[window] > best[window]))
            )
            best[window] = max(best[window], overlap[window])
            overlap[window] = 0


@kernel
def first_sample(model: int, models: int, samples: int) -> int:
    """Models that share their samples each start from other ones."""
    return model * samples // models


@inline
def choose_distinct(samples: Bytes, first: int, centres: Bytes) -> int:
    """Fill `centres` with samples that differ from each other, and say how many there are."""
    bin_count, sample_count = samples.shape
    chosen = 0
    for step in range(sample_count):
        for bin_ in range(bin_count):
            centres[chosen, bin_] = samples[bin_, (first + step) % sample_count]
        distinct = True
        for earlier in range(chosen):
            overlap = 0
            for bin_ in range(bin_count):
                overlap += min(centres[earlier, bin_], centres[chosen, bin_])
            distinct &= overlap < MASS
        chosen += distinct
        if chosen == len(centres):
            break
    return chosen


@inline
def scale_to_mass(totals: Ints, centre: Bytes) -> None:
    """Round the running sum, not each bin, so that the mass is exact. An empty cluster stays."""
    whole = 0
    for total in totals:
        whole += total
    if whole == 0:
        return
    running, placed = 0, 0
    for bin_ in range(totals.size):
        centre[bin_] = 0
        if totals[bin_]:
            running += totals[bin_]
            centre[bin_] = (running * MASS + whole // 2) // whole - placed
            placed += centre[bin_]
