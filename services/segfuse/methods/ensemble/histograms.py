"""Local colour histograms, as bytes, so that one vector instruction handles 32 windows.

Histograms are laid out `[bin, window]`. The images here are maps of bins with a margin of
`MARGIN` pixels, and a window is named by the flat index of its top left pixel.
"""

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bytes, Indices

WINDOW = 7
MARGIN = WINDOW // 2
PIXEL_MASS = 5  # the most that keeps a whole window within a byte: means get finer steps
MASS = PIXEL_MASS * WINDOW * WINDOW


@kernel
def sample_histograms(bins: Bytes, bin_count: int, windows: Indices) -> Bytes:
    """The histograms of a few scattered windows."""
    stride, flat = bins.shape[1], bins.reshape(-1)
    histograms = np.zeros((bin_count, windows.size), np.uint8)
    for sample, corner in enumerate(windows):
        count_window(flat, stride, corner, histograms[:, sample])
    return histograms


@inline
def count_window(bins: Bytes, stride: int, corner: int, histogram: Bytes) -> None:
    """Add one window of a flat map to a histogram."""
    for row in range(WINDOW):
        start = corner + row * stride
        for column in range(WINDOW):
            histogram[bins[np.uintp(start + column)]] += PIXEL_MASS


@inline
def count_bin(band: Bytes, stride: int, wanted: np.uint8, columns: Bytes, masses: Bytes) -> None:
    """One bin of consecutive windows of a flat band: a box filter, by columns and then rows."""
    for start in range(columns.size):
        count = 0
        for row in range(WINDOW):
            count += band[np.uintp(start + row * stride)] == wanted
        columns[start] = count
    for start in range(columns.size - WINDOW + 1):
        count = 0
        for column in range(WINDOW):
            count += columns[start + column]
        masses[start] = count * PIXEL_MASS


def complexity(histograms: Bytes) -> float:
    """How far windows are from their mean: half the L1 distance, from 0 (flat) to nearly 1."""
    local = histograms[histograms.any(axis=1)] / MASS
    return float(np.abs(local - local.mean(axis=1, keepdims=True)).sum(axis=0).mean() / 2)
