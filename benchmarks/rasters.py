"""How well the best cut finds real fields and buildings, beside felzenszwalb and SLIC.

python -m benchmarks.rasters FOLDER

FOLDER holds `fields/RGB_small.tif` with `fields/marker2016_small.shp`, from
chrieke/InstanceSegmentation_Sentinel2, and `sample_geotiff.tif` with `geotiff_labels.geojson`,
from CosmiQ/solaris. Each method gets the one setting that suits the scene best. The peers also get
the better of two contrasts: the picture that segfuse sees, and a stretch from 2% to 98%.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
from rasterio.features import rasterize
from rasterio.warp import transform_geom
from scipy.sparse import coo_array
from skimage.segmentation import felzenszwalb, slic

import segfuse
from benchmarks.berkeley import print_table
from segfuse.io import read_picture

SCENES = {
    "Fields": ("fields/RGB_small.tif", "fields/marker2016_small.shp"),
    "Buildings": ("sample_geotiff.tif", "geotiff_labels.geojson"),
}
LEVELS = 0, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5
COUNTS = 200, 400, 800, 1600, 3200


def truth_of(raster, vectors):
    meta, _, stored, _ = pyogrio.raw.read(vectors, force_2d=True)
    with rasterio.open(raster) as file:
        shapes = [transform_geom(meta["crs"], file.crs, s) for s in shapely.from_wkb(stored)]
        numbered = ((shape, n) for n, shape in enumerate(shapes, 1))
        return rasterize(numbered, file.shape, transform=file.transform, dtype="int32")


def best_overlaps(labels, truth):
    """For each object, the IoU of the region that fits it best."""
    table = coo_array((np.ones(truth.size), (truth.ravel(), labels.ravel()))).toarray()
    ious = table / (table.sum(axis=0) + table.sum(axis=1, keepdims=True) - table).clip(1)
    return ious.max(axis=1)[np.unique(truth[truth > 0])]


def cuts(raster, **options):
    result = segfuse.segment(raster, working_size="full", **options)
    return (result.cut(level=level) for level in LEVELS)


def contrasts(raster):
    picture = read_picture(raster)
    values = picture.bands.values.astype(float)
    low, high = np.quantile(values, [0.02, 0.98], axis=(0, 1))
    stretched = ((values - low) / (high - low)).clip(0, 1)
    return picture.rgb / 255, np.broadcast_to(stretched, picture.rgb.shape)


def graph_based(raster):
    settings = product(contrasts(raster), (25, 50, 100, 200, 400), (0, 0.5, 1), (20, 100))
    return (felzenszwalb(image, scale, sigma, size) for image, scale, sigma, size in settings)


def superpixels(raster):
    settings = product(contrasts(raster), COUNTS, (5, 10, 20, 40))
    return (slic(image, count, compactness) for image, count, compactness in settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    asked = parser.parse_args()
    methods = {
        "segfuse, default cut": lambda raster: [
            segfuse.segment(raster, working_size="full").labels
        ],
        "segfuse": cuts,
        "segfuse, zoom 2": partial(cuts, zoom=2),
    }
    if not asked.no_peers:
        methods |= {"felzenszwalb": graph_based, "SLIC": superpixels}
    rows = []
    for name, files in SCENES.items():
        raster, vectors = (asked.folder / each for each in files)
        truth = truth_of(raster, vectors)
        for method, maps in methods.items():
            scored = ((best_overlaps(each, truth), np.unique(each).size) for each in maps(raster))
            ious, count = max(scored, key=lambda pair: pair[0].mean())
            found = f"{(ious > 0.5).sum()} of {ious.size}"
            rows.append([name, method, f"{count:,}", f"{ious.mean():.3f}", found])
    print_table(
        "The best cut", ["Scene", "Method", "Regions", "Mean best IoU", "Found at IoU > 0.5"], rows
    )


if __name__ == "__main__":
    main()
