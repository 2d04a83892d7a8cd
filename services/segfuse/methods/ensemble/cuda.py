"""k-means on local histograms, on a GPU: all of an ensemble's models at once.

A block of threads fits each model. Then one thread for each pixel counts its window, and finds
the nearest centres. Only each superpixel's commonest cluster leaves the GPU.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from segfuse._runtime.cuda import (
    cuda,
    cuda_kernel,
    cuda_step,
    download,
    each,
    each_in_block,
    upload,
    zeros,
)
from segfuse.core.arrays import NONE, Bytes, Indices, Ints
from segfuse.image.superpixels import Superpixels, commonest
from segfuse.methods.ensemble.colour import bin_table
from segfuse.methods.ensemble.histogram_kmeans import (
    MAX_ROUNDS,
    choose_distinct,
    first_sample,
    scale_to_mass,
)
from segfuse.methods.ensemble.histograms import WINDOW, count_window
from segfuse.methods.ensemble.windows import Clustering, Windows

BINS = 5**3  # a thread's arrays have a fixed size; with fewer levels, the last bins stay empty
WINDOW_PIXELS = WINDOW * WINDOW


class Models(NamedTuple):
    """A row for each k-means."""

    clustering: Indices
    """Whose map of bins and whose windows it uses."""
    first_sample: Indices
    counts: Indices
    """Of its centres: those asked for, and then those found."""


class Fits(NamedTuple):
    """For each model, what `fit_centres` keeps."""

    samples: Bytes
    assigned: Bytes
    totals: Ints
    centres: Bytes


def cluster_superpixels(
    windows: Windows, clusterings: Sequence[Clustering], superpixels: Callable[[], Superpixels]
) -> Ints:
    """`[model, superpixel]`: the `majority` of each of the maps that `windows.cluster` makes."""
    corners = upload(np.stack([windows.drawn(clustering.seed) for clustering in clusterings]))
    rows = [
        (index, first_sample(model, len(counts), corners.shape[1]), count)
        for index, (_, _, counts, _) in enumerate(clusterings)
        for model, count in enumerate(counts)
    ]
    models, most = upload(Models(*np.array(rows).T.copy())), max(row[-1] for row in rows)
    tables = upload(np.stack([bin_table(space, levels) for space, levels, _, _ in clusterings]))
    bins, stride = zeros((len(tables), windows.codes.size), np.uint8), windows.codes.shape[1]
    _bin_pixels(upload(windows.codes.ravel()), tables, bins)

    fits = Fits(
        zeros((len(rows), BINS, corners.shape[1]), np.uint8),
        zeros((len(rows), corners.shape[1]), np.uint8),
        zeros((len(rows), most + 1, BINS), np.int32),
        zeros((len(rows), most, BINS), np.uint8),
    )
    _fit(bins, stride, corners, models, fits)

    clusters = zeros((len(rows), *windows.shape), np.uint8)
    _label(bins, stride, models, fits.centres, clusters)

    found = superpixels()  # on the CPU, while the GPU works
    votes = zeros((len(rows), found.graph.areas.size, most + 1), np.int32)
    winners = zeros(votes.shape[:2], np.int32)
    _vote(clusters, upload(found.pixels), votes)
    _elect(votes, winners)
    return download(winners)


@cuda_kernel
def _bin_pixels(codes: Indices, tables: Bytes, bins: Bytes) -> None:
    for pixel in each(codes.size):
        for clustering in range(len(tables)):
            bins[clustering, pixel] = tables[clustering, codes[pixel]]


@cuda_kernel
def _fit(bins: Bytes, stride: int, corners: Indices, models: Models, fits: Fits) -> None:
    """`fit_centres`, with the samples shared among a block's threads, and then the centres."""
    for model in range(cuda.blockIdx.x, len(models.counts), cuda.gridDim.x):
        clustering, samples = models.clustering[model], fits.samples[model]
        for sample in each_in_block(samples.shape[1]):
            count_window(bins[clustering], stride, corners[clustering, sample], samples[:, sample])
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            room = fits.centres[model, : models.counts[model]]
            models.counts[model] = choose_distinct(samples, models.first_sample[model], room)
        cuda.syncthreads()

        centres, totals = fits.centres[model, : models.counts[model]], fits.totals[model]
        for _ in range(MAX_ROUNDS):
            if not cuda.syncthreads_or(_reassign(samples, centres, fits.assigned[model], totals)):
                break
            for centre in each_in_block(len(centres)):
                scale_to_mass(totals[centre + 1], centres[centre])
            cuda.syncthreads()


@cuda_kernel
def _label(bins: Bytes, stride: int, models: Models, centres: Bytes, clusters: Bytes) -> None:
    histogram, room = cuda.local.array(BINS, np.uint8), cuda.local.array(WINDOW_PIXELS, np.uint8)
    for pixel in each(clusters[0].size):
        y, x = divmod(pixel, clusters.shape[2])
        counted, occupied = NONE, 0
        for model in range(len(clusters)):
            if models.clustering[model] != counted:
                counted = models.clustering[model]
                for bin_ in range(BINS):
                    histogram[bin_] = 0
                count_window(bins[counted], stride, y * stride + x, histogram)
                occupied = _list_occupied(histogram, room)
            own = centres[model, : models.counts[model]]
            clusters[model, y, x] = _nearest(histogram, room[:occupied], own)


@cuda_kernel
def _vote(clusters: Bytes, superpixels: Ints, votes: Ints) -> None:
    for pixel in each(superpixels.size):
        y, x = divmod(pixel, superpixels.shape[1])
        for model in range(len(clusters)):
            cuda.atomic.add(votes, (model, superpixels[y, x], clusters[model, y, x]), 1)


@cuda_kernel
def _elect(votes: Ints, winners: Ints) -> None:
    for item in each(winners.size):
        model, superpixel = divmod(item, winners.shape[1])
        winners[model, superpixel] = commonest(votes[model, superpixel])


@cuda_step
def _reassign(samples: Bytes, centres: Bytes, assigned: Bytes, totals: Ints) -> int:
    """Move this thread's samples to their nearest centres, and count those that moved."""
    moved, room = 0, cuda.local.array(WINDOW_PIXELS, np.uint8)
    for sample in each_in_block(assigned.size):
        histogram = samples[:, sample]
        occupied = room[: _list_occupied(histogram, room)]
        nearest = _nearest(histogram, occupied, centres)
        if nearest != assigned[sample]:
            for bin_ in occupied:
                cuda.atomic.sub(totals, (assigned[sample], bin_), histogram[bin_])
                cuda.atomic.add(totals, (nearest, bin_), histogram[bin_])
            assigned[sample] = nearest
            moved += 1
    return moved


@cuda_step
def _list_occupied(histogram: Bytes, room: Bytes) -> int:
    """Put in `room` the few bins that are not empty, and count them."""
    count = 0
    for bin_ in range(BINS):
        if histogram[bin_]:
            room[count] = bin_
            count += 1
    return count


@cuda_step
def _nearest(histogram: Bytes, occupied: Bytes, centres: Bytes) -> int:
    """The number from 1 of the centre with the largest overlap. The first wins a tie."""
    nearest, best = 1, 0
    for centre in range(len(centres)):
        overlap = 0
        for bin_ in occupied:
            overlap += min(histogram[bin_], centres[centre, bin_])
        if overlap > best:
            nearest, best = centre + 1, overlap
    return nearest
