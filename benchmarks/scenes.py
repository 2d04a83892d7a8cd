"""Whole scenes at full resolution: seams, and time and memory at scale.

python -m benchmarks.scenes [seams|blocks|scale] [--count N] [--gigapixel]
"""

import argparse
import resource
import sys
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import cv2
import numpy as np
import tifffile
from PIL import Image

import segfuse
from benchmarks.berkeley import DATA, print_table
from segfuse.io import read_picture

SIDE, SMALL_TILE = 2048, 256
LARGE_SIDE, BLOCK = 7680, 3072  # at the default tile size, blocks of two levels merge by themselves
SHIFT = 100  # pixels, so that no join of a collage and no JPEG block's edge falls on a seam
LEVELS = (0, 0.05, 0.1, 0.2, 0.5, 0.7)
RASTERS = ("cogeo.tif", "sample_geotiff.tif", "RGB.byte.tif", "shade.tif")

full = partial(segfuse.segment, working_size="full")


@cache
def squares():
    """Real pictures of 1,024 pixels at their own resolution, mirrored where they fall short."""
    photos = sorted((DATA / "open-photos").rglob("*.jpg"))
    photos = [path for path in photos if min(Image.open(path).size) > 700][:8]
    pictures = [
        read_picture(path).rgb for path in [*(DATA / "rasters" / n for n in RASTERS), *photos]
    ]
    spare = (((0, 1024 - rgb.shape[0]), (0, 1024 - rgb.shape[1]), (0, 0)) for rgb in pictures)
    return list(map(partial(np.pad, mode="symmetric"), pictures, spare))


def collages(count):
    """Of 2,048 pixels. The first is of rasters, and the others are of photos."""
    for first in range(0, len(squares()), 4)[:count]:
        a, b, c, d = squares()[first : first + 4]
        yield np.roll(np.vstack([np.hstack([a, b]), np.hstack([c, d])]), SHIFT, (0, 1))


def covering(labels, truth):
    return segfuse.evaluate(labels, truth, kind="regions").covering


def seam_counts(labels, spacing):
    """Boundary pixels on the seams, and on the mean line within 8 pixels of them."""
    lines = sum((np.diff(each, axis=0) != 0).sum(axis=1) for each in (labels, labels.T))
    on = np.arange(spacing - 1, len(lines), spacing)
    return lines[on].sum(), np.mean([lines[on + step].sum() for step in range(-8, 9) if step])


def print_seams(title, pairs, spacing):
    """Each pair is a result with seams so far apart, and one of the same picture without any."""
    found = []
    for pair in pairs:
        for level in LEVELS:
            cuts = [each.cut(level=level) for each in pair]
            found.append([covering(*cuts), *(n for c in cuts for n in seam_counts(c, spacing))])
    rows = []
    by_level = np.reshape(found, (-1, len(LEVELS), 5)).swapaxes(0, 1)
    for level, each in zip(LEVELS, by_level, strict=True):
        covered, on, beside, seamless_on, seamless_beside = each.mean(axis=0)
        ratios = on / beside, seamless_on / seamless_beside, on / seamless_on
        rows.append([str(level), covered, each[:, 0].min(), *ratios])
    header = ["Level", "Covering", "Least", "Boundaries on seams / beside"]
    header += ["The same without seams", "On seams / on those lines without"]
    print_table(title, header, rows)


def keeping(regions, image, **options):
    """The result when a block passes on so many regions, besides those for its edge."""
    with mock.patch("segfuse.methods.tiling.join.REGIONS_KEPT", regions):
        return full(image, **options)


def seams(arguments):
    images = list(collages(arguments.count))
    untiled = [full(image, tile_size=SIDE) for image in images]
    tiled = (full(image, tile_size=SMALL_TILE) for image in images)
    title = f"{SIDE}-pixel pictures in tiles of {SMALL_TILE}, against one tile"
    print_seams(title, zip(tiled, untiled, strict=True), SMALL_TILE)
    forced = (keeping(0, image, tile_size=SMALL_TILE) for image in images)
    title = "The same, with every block made to merge by itself, and the seams of blocks"
    print_seams(title, zip(forced, untiled, strict=True), 2 * SMALL_TILE)


def blocks(_):
    with TemporaryDirectory() as folder:
        write_scene(path := Path(folder) / "scene.tif", LARGE_SIDE)
        image = np.roll(tifffile.imread(path), SHIFT, (0, 1))
    title = f"The blocks of a {LARGE_SIDE}-pixel scene at the defaults, against one graph"
    whole = keeping(np.inf, image, tile_size=LARGE_SIDE // 3)  # its tiles meet on other lines
    print_seams(title, [(full(image), whole)], BLOCK)


def write_scene(path, side):
    """A compressed, tiled TIFF of the real pictures, each turned and mirrored in its own way."""
    random = np.random.default_rng(0)

    @cache
    def tile(picture, turns, step):
        return zlib.compress(np.rot90(squares()[picture], turns)[::step].tobytes(), 1)

    tiles = (
        tile(random.integers(len(squares())), random.integers(4), random.choice([-1, 1]))
        for _ in range((-(-side // 1024)) ** 2)
    )
    form = {"shape": (side, side, 3), "dtype": np.uint8, "tile": (1024, 1024), "bigtiff": True}
    tifffile.imwrite(path, tiles, compression="zlib", photometric="rgb", **form)


def from_file_to_labels(path, threads):
    """Seconds, CPU seconds and peak bytes, to the last strip of labels; and the regions."""
    cv2.setNumThreads(1)
    full(np.random.default_rng(0).random((300, 300)), tile_size=128)  # loads the kernels
    wall, cpu = time.perf_counter(), time.process_time()
    result = full(path, threads=threads)
    assert max(labels.max() for _, labels in result.strips()) == result.region_count
    times = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return *times, peak * (1 if sys.platform == "darwin" else 1024), result.region_count


def in_a_new_process(function, *arguments):
    """So that the peak memory is the function's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def scale(arguments):
    runs = [(10_000, 2), (10_000, 1)][: arguments.count] + [(31_623, 2)] * arguments.gigapixel
    rows, rates = [], []
    with TemporaryDirectory() as folder:
        for side, threads in runs:
            if not (path := Path(folder) / f"{side}.tif").exists():
                in_a_new_process(write_scene, path, side)
            wall, cpu, peak, regions = in_a_new_process(from_file_to_labels, path, threads)
            size = side**2 / 1e6
            rates.append(np.array([wall, cpu]) / size)
            rows.append([round(size), threads, round(wall), size / cpu, peak / 1e9, regions])
            rows[-1] += list(rates[-1] / rates[0])
    header = ["MP", "Threads", "Seconds", "MP per CPU second", "Peak GB", "Regions"]
    header += ["Time for a pixel, ratio", "CPU time, ratio"]
    print_table("From a TIFF to its labels", header, rows)


def main():
    parts = {part.__name__: part for part in (seams, blocks, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument(
        "--count", type=int, help="of pictures or runs in each part; by default all"
    )
    parser.add_argument("--gigapixel", action="store_true", help="takes 2 GB of disk, and minutes")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
