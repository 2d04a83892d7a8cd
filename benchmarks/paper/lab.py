"""What every experiment works with."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

import segfuse
from benchmarks.berkeley import ROOT, load, save_figure
from segfuse.core import Runs, parse_options
from segfuse.core.components import connected_components
from segfuse.image import Picture
from segfuse.image.pyramid import Pyramid
from segfuse.methods.fmbfm import FmbfmOptions
from segfuse.metrics.benchmark import summarise
from segfuse.outputs.pictures import overlay

DEFAULTS = parse_options(FmbfmOptions, {})
BSDS300 = ("train", "val")
SCORES = ["PRI", "VoI", "Covering", "Boundary F", "Regions"]


@dataclass(frozen=True)
class Lab:
    count: int | None
    """How many images each experiment uses, if not its own number."""

    plots: Path

    def images(self, count=None, splits=BSDS300):
        return load(splits, self.count or count)

    def save(self, figure, name):
        save_figure(figure, self.plots / name)


def fmbfm(rgb, **options):
    return segfuse.segment(rgb, "fmbfm", threads=1, **options)


def finished(labels, rgb):
    """A map of the working size, cleaned and enlarged as the method does with its own."""
    cleaned = connected_components(Runs.encode(labels), DEFAULTS["min_region"])
    return Pyramid(Picture.of(rgb), DEFAULTS["working_size"]).enlarge(
        cleaned, DEFAULTS["min_region"]
    )[0]


def lone_member(result, number, rgb):
    """One k-means map. The images take the members in turn, so that a mean is over all of them."""
    return finished(result.members[number % len(result.members)].labels, rgb)


def score_cells(records):
    """The cells under SCORES."""
    summary = summarise(records)
    pooled = summary.default
    return [pooled.pri, pooled.voi, pooled.covering, pooled.boundary_f, round(summary.mean_regions)]


def example_photo():
    """Berkeley's pictures may not be redistributed, so the illustrations use this one."""
    return segfuse.read_image(ROOT / "examples" / "coffee.jpg")


def gallery(rgb, maps, columns):
    """The picture once for each titled label map, with its regions outlined."""
    rows = len(maps) // columns
    height = rows * (10 / columns * rgb.shape[0] / rgb.shape[1] + 0.3)
    figure = Figure((10, height), layout="constrained")
    for axes, (title, labels) in zip(
        figure.subplots(rows, columns).flat, maps.items(), strict=True
    ):
        axes.imshow(overlay(rgb, labels))
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    return figure
