"""How time and memory grow when the input is ten times as large.

Each call runs in a process of its own, after a call on a small input that loads the kernels. Its
time is CPU time. Its memory is what it adds to the process at its peak, which needs Linux.
"""

import argparse
import csv
import ctypes
import json
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import segfuse
from benchmarks.berkeley import print_table
from tests.maps import mosaic, warped

GROWTH = 10


class Case(NamedTuple):
    name: str
    size: int
    """The usual one. The other is ten times that."""
    unit: str
    make: Callable
    """From a size to the arguments of `call`, and of `peer`."""
    call: Callable
    peer_name: str
    peer: Callable
    """Another program that does the same, or a floor: a part of the work that none can avoid."""


def cells(count, area, seed=0):
    """Voronoi cells with a mean area, numbered from 1."""
    side = round((count * area) ** 0.5)
    is_empty = np.ones((side, side), np.uint8)
    is_empty.flat[np.random.default_rng(seed).choice(side**2, count, replace=False)] = 0
    how = {"distanceType": cv2.DIST_L2, "maskSize": 5, "labelType": cv2.DIST_LABEL_PIXEL}
    return cv2.distanceTransformWithLabels(is_empty, **how)[1]


def similar_cells(pixels):
    truth = cells(pixels // 100, 100)
    return warped(np.random.default_rng(0), truth, 2), truth


def unrelated_cells(pixels):
    return cells(pixels // 100, 100, seed=1), cells(pixels // 100, 100)


def score(labels, truth):
    return segfuse.evaluate(labels, truth, kind="regions").to_dict()


def count_pairs(labels, truth):
    return np.unique(labels * (np.int64(truth.max()) + 1) + truth, return_counts=True)


def drawings(count):
    """Of the same 60 regions, at 0.5 MP."""
    random = np.random.default_rng(0)
    return ([mosaic(random, (612, 816)).astype(np.uint8) for _ in range(count)],)


def class_maps(count):
    return ([labels % 6 for labels in drawings(count)[0]],)


def partial_drawings(count):
    """Each abstains, with the id 255, in a square of its own."""
    (maps,), random = drawings(count), np.random.default_rng(0)
    for labels, (y, x) in zip(maps, random.integers(500, size=(count, 2)), strict=True):
        labels[y : y + 100, x : x + 100] = 255
    return (maps,)


def fuse_only(criterion, kind, maps):
    return segfuse.fuse(maps, criterion, kind=kind, void=255, threads=1)


def fuse_and_report(criterion, kind, maps):
    return fuse_only(criterion, kind, maps).report


def count_ids(maps):
    return [np.bincount(labels.ravel()) for labels in maps]


def regions(count):
    """A segmentation into regions of 24 pixels, and its picture."""
    labels, random = cells(count, 24), np.random.default_rng(0)
    strengths = random.random(labels.shape, np.float32)
    image = random.integers(256, size=(*labels.shape, 3), dtype=np.uint8)
    return segfuse.Segmentation(labels, strengths, (), np.ones(0), ()), image


def save(name, result, image):
    with tempfile.TemporaryDirectory() as folder:
        segfuse.save(Path(folder, name), result, image)


def polygonise(result, image):
    from rasterio.features import shapes

    with tempfile.TemporaryFile("w") as file:
        for shape, label in shapes(result.labels):
            file.write(json.dumps({"type": "Feature", "id": int(label), "geometry": shape}))


def write_areas_and_boxes(result, image):
    from scipy.ndimage import find_objects

    areas, boxes = np.bincount(result.labels.ravel())[1:].tolist(), find_objects(result.labels)
    with tempfile.TemporaryFile("w") as file:
        csv.writer(file).writerows(
            (area, x.start, y.start, x.stop, y.stop)
            for area, (y, x) in zip(areas, boxes, strict=True)
        )


PAIRS = "Floor: `numpy.unique` of the pairs of ids", count_pairs
IDS = "Floor: `numpy.bincount` of each map", count_ids
BOXES = "Floor: SciPy's boxes as CSV", write_areas_and_boxes
SHAPES = "rasterio's `shapes`", polygonise
FUSIONS = [
    ("`voi`", drawings, "voi", "regions"),
    ("`voi`, partial maps", partial_drawings, "voi", "regions"),
    ("`fmeasure`", drawings, "fmeasure", "regions"),
    ("`nmf`", drawings, "nmf", "regions"),
    ("`vote`", class_maps, "vote", "classes"),
    ("`staple`", class_maps, "staple", "classes"),
]
FILES = {"regions.geojson": SHAPES, "coco.json": BOXES, "regions.csv": BOXES, "regions.json": BOXES}

CASES = [
    Case("`evaluate`, similar cells", 400_000, "pixels", similar_cells, score, *PAIRS),
    Case("`evaluate`, unrelated cells", 400_000, "pixels", unrelated_cells, score, *PAIRS),
    *(
        Case(f"{what}, {name}", 50, "maps", make, partial(call, *how), *IDS)
        for what, call in {"`fuse`": fuse_only, "`fuse` and `report`": fuse_and_report}.items()
        for name, make, *how in FUSIONS
    ),
    *(
        Case(f"`save`, `{name}`", 50_000, "regions", regions, partial(save, name), *peer)
        for name, peer in FILES.items()
    ),
]


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(make, call, size, warming_size):
    """CPU seconds, the megabytes that the call adds, and those of the whole process."""
    cv2.setNumThreads(1)
    call(*make(warming_size))
    arguments = make(size)
    ctypes.CDLL("libc.so.6").malloc_trim(0)  # or the call could reuse memory that is counted
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, times = megabytes("VmRSS"), []
    while sum(times) < 1:
        start = time.process_time()
        call(*arguments)
        times.append(time.process_time() - start)
    return min(times), megabytes("VmHWM") - before, megabytes("VmHWM")


def in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def row(case, scale):
    size = round(case.size * scale)
    runs = (case.call, size), (case.call, GROWTH * size), (case.peer, GROWTH * size)
    (seconds, memory, _), (more_seconds, more_memory, whole), (peer_seconds, *_) = (
        in_new_process(measure, case.make, *run, max(size // 4, 12)) for run in runs
    )
    return [
        case.name,
        f"{size:,} {case.unit}",
        f"{seconds:.2f}; {more_seconds:.2f}",
        f"{more_seconds / seconds:.1f}",
        f"{memory:.0f}; {more_memory:.0f}",
        f"{more_memory / max(memory, 1):.1f}",
        f"{whole:.0f}",
        f"{case.peer_name}: {peer_seconds:.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose name has one of these")
    parser.add_argument("--scale", type=float, default=1, help="a factor for all sizes")
    arguments = parser.parse_args()
    chosen = [case for case in CASES if any(word in case.name for word in arguments.words or [""])]
    header = ["", "Usual size", "CPU s", "Growth", "Added MB", "Growth", "Process MB", "Peer, s"]
    title = "At the usual size, and at ten times that; the last two columns at the larger"
    print_table(title, header, (row(case, arguments.scale) for case in chosen))


if __name__ == "__main__":
    main()
