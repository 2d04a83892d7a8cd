"""Made-up files of any size, to which nothing was tuned.

Each function takes an empty folder and a size, and returns the arguments of a job.
"""

import json
from collections.abc import Callable
from math import isqrt
from typing import NamedTuple

import cv2
import numpy as np
import pillow_heif
import tifffile
from PIL import Image
from scipy.io import savemat

import segfuse
from segfuse.io import encode_data_set, read_data_sets
from tests.maps import mosaic, warped

RATERS = 3
DRAWING = 612, 816
OBJECTS_AN_IMAGE = 7


class Inputs(NamedTuple):
    make: Callable
    size: int
    """The usual one."""
    unit: str
    variant: tuple = ()
    """Further arguments of `make`."""

    def of(self, *variant):
        return self._replace(variant=variant)

    def at(self, size):
        return self._replace(size=size)

    def scaled(self, factor):
        return self.at(max(2, round(self.size * factor)))  # a fusion needs two maps


def inputs(size, unit):
    return lambda make: Inputs(make, size, unit)


def dead_leaves(pixels):
    """Discs of all sizes on top of each other, as in nature (Lee et al. 2001), with grain."""
    random, width = np.random.default_rng(0), isqrt(pixels * 3 // 2)
    side = min(width, 1500)
    canvas = np.zeros((side * 2 // 3, side, 3), np.uint8)
    for x, y, size, *colour in random.random((side * 4, 6)):
        centre, radius = (int(x * side), int(y * side / 1.5)), min(5 / size**0.7, side / 6)
        cv2.circle(canvas, centre, int(radius), np.multiply(colour, 230).tolist(), -1, cv2.LINE_AA)
    image = cv2.resize(canvas, (width, pixels // width))
    image += np.resize(random.integers(14, size=1_000_003, dtype=np.uint8), image.shape)
    return image


def cells(pixels, area, seed=0):
    """Voronoi cells with a mean area, numbered from 1."""
    side = isqrt(pixels)
    is_empty = np.ones((side, side), np.uint8)
    is_empty.flat[np.random.default_rng(seed).choice(side**2, pixels // area, replace=False)] = 0
    how = {"distanceType": cv2.DIST_L2, "maskSize": 5, "labelType": cv2.DIST_LABEL_PIXEL}
    return cv2.distanceTransformWithLabels(is_empty, **how)[1]


def redrawn(labels, count=RATERS):
    random = np.random.default_rng(0)
    return [warped(random, labels, 2) for _ in range(count)]


def written(folder, maps, suffix=".png"):
    paths = []
    for number, labels in enumerate(maps):
        paths.append(folder / f"{number:03}{suffix}")
        if suffix == ".mat":
            savemat(paths[-1], {"labels": labels}, do_compression=True)
        elif labels.dtype.kind == "f":
            np.save(paths[-1], labels)
        else:
            segfuse.write_labels(paths[-1], labels)
    return paths


@inputs(154_000, "pixels")
def picture(folder, pixels, suffix=".jpg"):
    pillow_heif.register_heif_opener()
    path, image = folder / f"picture{suffix}", dead_leaves(pixels)
    quickly = {"compress_level": 1, "speed": 10, "method": 0, "enc_params": {"preset": "ultrafast"}}
    if suffix == ".npy":
        np.save(path, image)
    elif suffix == ".tif":
        tifffile.imwrite(path, image, tile=(256, 256), compression="zlib")
    else:
        Image.fromarray(image).save(path, quality=90, **quickly)
    return (path,)


@inputs(154_000, "pixels")
def noise(folder, pixels):
    shape = isqrt(pixels), isqrt(pixels), 3
    cv2.imwrite(folder / "noise.png", np.random.default_rng(0).integers(256, size=shape, dtype="B"))
    return (folder / "noise.png",)


@inputs(400_000, "pixels")
def raster(folder, pixels):
    """A placed GeoTIFF with six bands of 16 bits."""
    import rasterio

    bands = (dead_leaves(pixels) @ np.random.default_rng(0).random((3, 6)) * 20).astype(np.uint16)
    form = {"height": len(bands), "width": bands.shape[1], "count": 6, "dtype": bands.dtype}
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 4e5, 0, -10, 5e6)}
    with rasterio.open(folder / "raster.tif", "w", tiled=True, **form, **place) as file:
        file.write(np.moveaxis(bands, 2, 0))
    return (folder / "raster.tif",)


@inputs(154_000, "pixels")
def picture_and_box(folder, pixels):
    height, width, _ = dead_leaves(pixels).shape
    return *picture.make(folder, pixels), (width // 4, height // 4, width // 2, height // 2)


@inputs(154_000, "pixels")
def picture_and_mask(folder, pixels):
    coarse = (dead_leaves(pixels)[::8, ::8, 0] > 128).view(np.uint8)
    return *picture.make(folder, pixels), *written(folder, [coarse])


@inputs(154_000, "pixels")
def masks_and_picture(folder, pixels):
    red = cv2.blur(dead_leaves(pixels)[..., 0], (5, 5)) > 128
    return written(folder, redrawn(red)), *picture.make(folder, pixels)


@inputs(50, "maps")
def drawings(folder, count, change=None):
    """Of the same 60 regions, at 0.5 MP."""
    random = np.random.default_rng(0)
    maps = (mosaic(random, DRAWING).astype(np.uint8) for _ in range(count))
    return (written(folder, (change(random, each) if change else each for each in maps)),)


def as_classes(random, labels):
    return labels % 6


def with_gap(random, labels):
    y, x = random.integers(500, size=2)
    labels[y : y + 100, x : x + 100] = 255
    return labels


@inputs(1_200_000, "pixels")
def large_drawings(folder, pixels):
    random = np.random.default_rng(0)
    return (written(folder, (mosaic(random, (isqrt(pixels),) * 2) for _ in range(10))),)


@inputs(200_000, "pixels")
def dense(folder, pixels, meaning="regions", suffix=".png"):
    """Three drawings of cells of 100 pixels."""
    maps = redrawn(cells(pixels, 100))
    if meaning == "instances":
        maps = [each * (each % 3 == 0) for each in maps]
    if meaning in ("classes", "probabilities"):
        maps = [(each % 6).astype(np.uint8) for each in maps]
    if meaning == "probabilities":
        maps = [cv2.blur(np.eye(6, dtype=np.float32)[each], (5, 5)) for each in maps]
    return (written(folder, maps, suffix),)


@inputs(100_000, "pixels")
def noisy_classes(folder, pixels):
    """A fifth of each map's pixels have a random class."""
    truth, random = cells(pixels, 2500) % 6, np.random.default_rng(0)
    shape = RATERS, *truth.shape
    maps = np.where(random.random(shape) < 0.2, random.integers(6, size=shape), truth)
    return (written(folder, maps),)


@inputs(400_000, "pixels")
def unrelated(folder, pixels, sparse_area=100):
    """Two maps of cells of 100 pixels, each with another area in another half."""
    maps = [cells(pixels, 100, seed) for seed in (0, 1)]
    for seed, half in enumerate([np.s_[: len(maps[0]) // 2], np.s_[len(maps[0]) // 2 :]]):
        maps[seed][half] = cells(pixels, sparse_area, seed)[half]
    return (written(folder, maps, ".tif"),)


@inputs(1_000_000, "voxels")
def volumes(folder, voxels, suffix=".nii.gz"):
    """Three drawings of winding organs of four classes."""
    from scipy.ndimage import zoom

    random, side = np.random.default_rng(0), round(voxels ** (1 / 3))
    truth = np.pad(random.random((5, 5, 5)), 1)
    fields = (truth + random.normal(0, 0.03, truth.shape) for _ in range(RATERS))
    slices = (zoom(each, (side / 7, 1, 1), order=1) for each in fields)
    maps = ([cv2.resize(plane, (side, side)) for plane in each] for each in slices)
    levels = [0.5, 0.6, 0.7]
    return (written(folder, (np.digitize(each, levels).astype("B") for each in maps), suffix),)


@inputs(30, "masks")
def stacks(folder, count):
    """Three files of one image's masks, which overlap."""
    return (coco_files(folder, 1, count),)


@inputs(20, "images")
def exports(folder, count, format="coco"):
    """Three raters' folders. The same polygons lie beside them as COCO, for the peers."""
    for path in (paths := coco_files(folder, count, OBJECTS_AN_IMAGE)):
        for name, content in encode_data_set(*read_data_sets(path), format).items():
            (file := path.with_suffix("") / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    return ([path.with_suffix("") for path in paths],)


@inputs(200, "images")
def coco(folder, count):
    return (coco_files(folder, count, OBJECTS_AN_IMAGE),)


def coco_files(folder, image_count, objects_an_image):
    """Polygons of 24 corners on images of 640x480, which each rater puts a little astray."""
    random, count = np.random.default_rng(0), image_count * objects_an_image
    sizes = np.exp(random.uniform(2, 4.5, (count, 1)))
    spokes = sizes * random.uniform(0.7, 1, (count, 24)) * np.exp(2j * np.pi * np.arange(24) / 24)
    corners = spokes + random.uniform(100, [540, 380], (count, 2)).view(complex)
    size = {"width": 640, "height": 480}
    images = [{"id": n, "file_name": f"{n}.jpg", **size} for n in range(image_count)]
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, 11)]
    for rater in range(RATERS):
        polygons = (corners.view(float) + sizes * random.normal(0, 0.03, (count, 48))).round(2)
        annotations = [
            {"id": n + 1, "image_id": n // objects_an_image, "category_id": 1 + n % 10}
            | {"segmentation": [polygon], "area": 2 * sizes[n, 0] ** 2, "iscrowd": 0}
            for n, polygon in enumerate(polygons.tolist())
        ]
        document = {"images": images, "categories": categories, "annotations": annotations}
        (folder / f"{rater}.json").write_text(json.dumps(document))
    return sorted(folder.glob("*.json"))


@inputs(20, "images")
def folders_of_maps(folder, count):
    """Two folders of class maps of 0.5 MP."""
    random, folders = np.random.default_rng(0), [folder / "results", folder / "truth"]
    for each in folders:
        written(each, (mosaic(random, DRAWING) % 6 for _ in range(count)))
    return (folders,)


@inputs(50_000, "regions")
def many_regions(folder, count):
    """A picture, and a segmentation of it into regions of 24 pixels."""
    labels, random = cells(24 * count, 24), np.random.default_rng(0)
    np.savez(folder / "result.npz", labels, random.random(labels.shape, np.float32))
    np.save(folder / "picture.npy", random.integers(256, size=(*labels.shape, 3), dtype=np.uint8))
    return folder / "picture.npy", folder / "result.npz"
