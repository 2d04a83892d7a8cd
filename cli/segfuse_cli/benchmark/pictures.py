"""A benchmark's pictures, as PNG: the precision-recall plot and the contact sheet."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from segfuse import read_image
from segfuse.image import Picture
from segfuse.metrics.benchmark import Sample, Summary, boundary_of

INK = np.array([200, 0, 0])


class Panel(NamedTuple):
    """One image of the contact sheet."""

    sample: Sample
    boundary: NDArray[np.bool_]
    caption: str


def precision_recall(summary: Summary, title: str) -> bytes:
    """The boundary curve, its best point and the default result, over lines of equal F."""
    figure = Figure((5.5, 5.5), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1), xlabel="Recall", ylabel="Precision")
    axes.set_title(title, parse_math=False)
    precision, recall = np.mgrid[0.01:1:100j, 0.01:1:100j]
    f = 2 * precision * recall / (precision + recall)
    axes.contour(recall, precision, f, np.arange(1, 10) / 10, colors="0.8", linewidths=0.7).clabel()

    if swept := summary.boundaries:
        curve = np.array([swept.recall.curve, swept.precision.curve])
        axes.plot(*curve[:, curve[0] > 0], color="C0")
        axes.plot(swept.recall.ods, swept.precision.ods, "oC0", label=f"ODS: F {swept.f.ods:.3f}")
    if scores := summary.default:
        label = f"Default result: F {scores.boundary_f or 0:.3f}"
        axes.plot(scores.boundary_recall or 0, scores.boundary_precision or 0, "xC3", label=label)
    axes.legend(loc="lower left")
    return _png(figure)


def contact_sheet(groups: Mapping[str, Sequence[Panel]]) -> bytes:
    """For each group, a row of results above a row of what the annotators drew."""
    groups = {name: panels for name, panels in groups.items() if panels}
    columns = max(map(len, groups.values()))
    figure = Figure((3.6 * columns, 5.4 * len(groups)), layout="constrained")
    bands = figure.subfigures(len(groups), squeeze=False)[:, 0]
    for band, (name, panels) in zip(bands, groups.items(), strict=True):
        band.suptitle(f"{name}: results above, ground truth below", fontweight="bold")
        grid = band.add_gridspec(2, columns)
        for column, (sample, boundary, caption) in enumerate(panels):
            votes = np.mean([_widened(boundary_of(each)) for each in sample.truths().maps], axis=0)
            backdrop = _backdrop(sample, boundary.shape)
            for row, strength in enumerate((_widened(boundary), np.sqrt(votes))):
                axes = band.add_subplot(grid[row, column], xticks=[], yticks=[])
                axes.imshow((backdrop + strength[..., None] * (INK - backdrop)).astype(np.uint8))
                axes.set_title("" if row else caption, fontsize=10, parse_math=False)
    return _png(figure)


def _widened(boundary: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Lines that still show at the size of a thumbnail."""
    width = 2 + max(boundary.shape) // 500
    return cv2.dilate(boundary.view(np.uint8), np.ones((width, width), np.uint8)).astype(np.float64)


def _backdrop(sample: Sample, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The image, faded so that lines stand out; white where there is none of this size."""
    rgb = Picture.of(read_image(sample.image)).rgb if sample.image else None
    if rgb is None or rgb.shape[:2] != shape:
        return np.full((*shape, 3), 255.0)
    return 255 - (255 - rgb.astype(np.float64)) * 0.65


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
