"""What the benchmarks on Berkeley's data share: its images, a parameter search, tables, plots.

By itself, it gives the hierarchies' ODS on `val` and their time, by the number of views:

    python -m benchmarks.berkeley --views 1 4 8
"""

import argparse
import io
import os
import time
from functools import cache
from pathlib import Path
from statistics import median

import cv2
from PIL import Image

import segfuse
from segfuse.metrics.benchmark import Candidate, even_thresholds, find_samples, score, summarise

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("SEGFUSE_TEST_DATA", ROOT.parent / "shared" / "data"))


def load(splits, count=None):
    """Yield the image and the truths of each sample, or of `count` spread evenly over them."""
    samples = find_samples(DATA / "BSDS500", splits)
    count = min(count or len(samples), len(samples))
    for number in range(count):
        sample = samples[number * len(samples) // count]
        yield segfuse.read_image(sample.image), sample.truths()


def record_of(labels, truths):
    return score(Candidate(labels), truths)


def climb(ladders, start, merit):
    """A local grid search: step one parameter along its ladder while that raises the merit.

    `merit` takes the parameters as keywords, and is asked once for each setting.
    """
    merit = cache(merit)
    best, before = dict(start), None
    while best != before:
        before = best
        for name, ladder in ladders.items():
            for direction in (1, -1):
                while 0 <= (rung := ladder.index(best[name]) + direction) < len(ladder):
                    trial = best | {name: ladder[rung]}
                    if merit(**trial) <= merit(**best):
                        break
                    best = trial
    return best


def print_table(title, header, rows):
    """A Markdown table. Floats get three decimals, and None an empty cell."""

    def cell(value):
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(cell, row))} |", flush=True)


def save_figure(figure, path):
    """As a JPEG, or as a PNG of few colours: both small enough to commit."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    picture = Image.open(file).convert("RGB")
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        picture = picture.quantize(64, Image.Quantize.FASTOCTREE)
    picture.save(path, optimize=True, quality=82)


def rows_by_views(method, model, counts, samples, thresholds):
    """The counts take turns on each image. Time is CPU time, also as a multiple of the first's."""
    records, seconds = {count: [] for count in counts}, {count: [] for count in counts}
    segfuse.segment(ROOT / "examples" / "coffee.jpg", method, views=2)  # loads the kernels
    for image, truths in samples:
        for count in counts:
            start = time.process_time()
            result = segfuse.segment(image, method, model=model, views=count, threads=1)
            seconds[count].append(time.process_time() - start)
            records[count].append(score(Candidate.of_result(result, thresholds), truths))
    for count in counts:
        found, took = summarise(records[count]), median(seconds[count])
        sweeps = found.regions.pri, found.regions.voi, found.regions.covering, found.boundaries.f
        times = f"{took * 1000:.0f}", f"{took / median(seconds[counts[0]]):.1f}"
        yield [f"`{method}`", count, *(sweep.ods for sweep in sweeps), *times]


def main():
    parser = argparse.ArgumentParser(description="The hierarchies' ODS on val, by views.")
    parser.add_argument("--views", nargs="+", type=int, default=[1, 4, 8])
    parser.add_argument("--methods", nargs="+", default=["hierarchy", "deep"])
    parser.add_argument("--model", default="berkeley")
    parser.add_argument("--images", type=int, help="use only this many")
    parser.add_argument("--thresholds", type=int, default=99, help="so many levels of detail")
    asked = parser.parse_args()
    cv2.setNumThreads(1)
    thresholds = even_thresholds(asked.thresholds)
    samples = list(load(["val"], asked.images))
    rows = [
        row
        for method in asked.methods
        for row in rows_by_views(method, asked.model, asked.views, samples, thresholds)
    ]
    header = ["Method", "Views", "PRI", "VoI", "Covering", "Boundary F", "ms", "x the first"]
    print_table("ODS on val; median CPU time on one thread", header, rows)


if __name__ == "__main__":
    main()
