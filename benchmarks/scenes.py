"""Whole scenes at full resolution: seams, speed, time and memory at scale, and found objects.

python -m benchmarks.scenes [seams|blocks|speed|scale|objects] [--count N] [--gigapixel]
"""

import argparse
import resource
import sys
import time
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import cv2
import numpy as np
import pyogrio
import rasterio.features
import shapely
import tifffile
from PIL import Image
from skimage.segmentation import felzenszwalb, slic

import segfuse
from benchmarks.berkeley import DATA, print_table
from benchmarks.large_images import in_a_new_process, seconds
from segfuse.io import read_picture

SIDE, SMALL_TILE = 2048, 256
SHIFT = 100  # pixels, so that no join of a collage and no JPEG block's edge falls on a seam
LEVELS = (0, 0.1, 0.2, 0.5, 0.7)
CUTS = {"level": [0, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5], "min_area": [0, 50]}
RASTERS = ("cogeo.tif", "sample_geotiff.tif", "RGB.byte.tif", "shade.tif")
OBJECTS = {
    "276 fields": ("fields/RGB_small.tif", "fields/marker2016_small.shp"),
    "43 buildings": ("sample_geotiff.tif", "geotiff_labels.geojson"),
}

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


def boundaries_by_line(labels):
    """How many sides of pixels part two regions, after each row and the column of its number."""
    return sum((np.diff(each, axis=0) != 0).sum(axis=1) for each in (labels, labels.T))


def seam_counts(labels):
    """Boundary pixels on the seams, and on the mean line within 8 pixels of them."""
    lines = boundaries_by_line(labels)
    on = np.arange(SMALL_TILE - 1, SIDE - 1, SMALL_TILE)
    return lines[on].sum(), np.mean([lines[on + step].sum() for step in range(-8, 9) if step])


def seams(arguments):
    found = []
    for image in collages(arguments.count):
        tiled, untiled = (full(image, tile_size=size) for size in (SMALL_TILE, SIDE))
        plain, reseeded = (segfuse.segment(image, working_size=SIDE, seed=n) for n in (0, 1))
        for level in LEVELS:
            ours, one, two, three = (
                each.cut(level=level) for each in (tiled, untiled, plain, reseeded)
            )
            covered = covering(ours, one), covering(ours, two), covering(three, two)
            found.append([*covered, *seam_counts(ours), *seam_counts(one)])
    rows = []
    by_level = np.reshape(found, (-1, len(LEVELS), 7)).swapaxes(0, 1)
    for level, each in zip(LEVELS, by_level, strict=True):
        alone, plain, reseeded, on, beside, untiled_on, untiled_beside = each.mean(axis=0)
        ratios = on / beside, untiled_on / untiled_beside
        rows.append([str(level), alone, each[:, 0].min(), *ratios, plain, reseeded])
    header = ["Level", "Covering of one tile", "Least", "On seams / beside", "The same, one tile"]
    header += ["Covering of working_size=2048", "That of its other seed"]
    print_table(f"{SIDE}-pixel pictures in tiles of {SMALL_TILE}", header, rows)


def blocks(arguments):
    """Only scenes far larger than these make blocks merge on their own, so they are made to."""
    found, middle = [], SIDE // 2 - 1
    for image in collages(arguments.count):
        whole = full(image, tile_size=512)
        with mock.patch("segfuse.methods.tiling.join.REGIONS_KEPT", 0):
            blockwise = full(image, tile_size=512)
        for level in LEVELS:
            cuts = blockwise.cut(level=level), whole.cut(level=level)
            near = (boundaries_by_line(cut)[middle - 64 : middle + 65] for cut in cuts)
            found.append(
                [covering(*cuts), *(n for lines in near for n in (lines[64], lines.sum()))]
            )
    covered, on, near, whole_on, whole_near = np.reshape(found, (-1, len(LEVELS), 5)).mean(axis=0).T
    rows = zip(map(str, LEVELS), covered, on / whole_on, near / whole_near, strict=True)
    header = ["Level", "Covering", "Boundaries on the blocks' edges", "Within 64 pixels"]
    print_table("Blocks of 1,024 pixels that merge, against one graph", header, rows)


def speed(arguments):
    image = next(collages(1))
    full(image[:300, :300], tile_size=128)  # loads the kernels
    ways = {
        "felzenszwalb": lambda: felzenszwalb(image, 100),
        "segfuse": lambda: full(image, threads=1).labels,
    }
    times = np.min([list(map(seconds, ways.values())) for _ in range(arguments.count or 3)], axis=0)
    rows = zip(ways, SIDE**2 / 1e6 / times, times[0] / times, strict=True)
    print_table(f"A {SIDE}-pixel picture", ["Method", "MP per CPU second", "Ratio"], rows)


def write_scene(path, side):
    """A compressed, tiled TIFF of the real pictures, each turned and mirrored in its own way."""
    random = np.random.default_rng(0)

    def tiles():
        for _ in range((-(-side // 1024)) ** 2):
            turned = np.rot90(squares()[random.integers(len(squares()))], random.integers(4))
            yield turned[:: random.choice([-1, 1])]

    form = {"shape": (side, side, 3), "dtype": np.uint8, "tile": (1024, 1024), "bigtiff": True}
    tifffile.imwrite(path, tiles(), compression="zlib", compressionargs={"level": 1}, **form)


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


def scale(arguments):
    runs = [(10_000, 2), (10_000, 1)][: arguments.count] + [(31_623, 2)] * arguments.gigapixel
    rows = []
    with TemporaryDirectory() as folder:
        for side, threads in runs:
            if not (path := Path(folder) / f"{side}.tif").exists():
                in_a_new_process(write_scene, path, side)
            wall, cpu, peak, regions = in_a_new_process(from_file_to_labels, path, threads)
            size = side**2 / 1e6
            rows.append([round(size), threads, round(wall), wall / size, size / cpu, peak / 1e9])
            rows[-1] += [regions, rows[-1][3] / rows[0][3]]
    header = ["MP", "Threads", "Seconds", "Seconds per MP", "MP per CPU second", "Peak GB"]
    print_table("From a TIFF to its labels", [*header, "Regions", "Time per pixel, ratio"], rows)


def best_overlaps(labels, objects):
    """Each object's intersection over union with the region that fits it best."""
    _, labels = np.unique(labels, return_inverse=True)
    shared = np.zeros((objects.max() + 1, labels.max() + 1))
    np.add.at(shared, (objects, labels), 1)
    union = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
    return (shared / union).max(axis=1)[np.unique(objects[objects > 0])]


def halved_cut(result, **cut):
    return result.cut(**cut)[1::2, 1::2]


def objects(_):
    rows = []
    for name, (raster, vectors) in OBJECTS.items():
        path = DATA / "rasters" / raster
        shapes = shapely.from_wkb(pyogrio.raw.read(DATA / "rasters" / vectors)[2])
        with rasterio.open(path) as file:
            numbered = zip(shapes, range(1, len(shapes) + 1), strict=True)
            truth = rasterio.features.rasterize(numbered, file.shape, transform=file.transform)
        rgb = read_picture(path).rgb
        doubled = full(cv2.resize(rgb, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))
        settings = {
            "segfuse": (full(path).cut, CUTS),
            "segfuse, enlarged twice": (partial(halved_cut, doubled), CUTS),
            "felzenszwalb": (
                partial(felzenszwalb, rgb),
                {"scale": [10, 25, 50, 100, 200], "sigma": [0.5, 1], "min_size": [5, 20, 100, 300]},
            ),
            "SLIC": (
                partial(slic, rgb),
                {"n_segments": [250, 500, 1000, 2000], "compactness": [3, 10, 20, 40]},
            ),
        }
        for method, (run, grid) in settings.items():
            tried = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
            scored = [(best_overlaps(run(**each), truth.astype(int)), each) for each in tried]
            overlaps, best = max(scored, key=lambda each: each[0].mean())
            said = ", ".join(f"{option} {value}" for option, value in best.items())
            rows.append([name, method, overlaps.mean(), (overlaps > 0.5).mean(), said])
    header = ["Objects", "Method", "Mean best IoU", "Share over 0.5", "Best setting"]
    print_table("Each method's best single setting", header, rows)


def main():
    parts = {part.__name__: part for part in (seams, blocks, speed, scale, objects)}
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
