"""What a feature is timed beside: a program that does the same, or a floor.

A floor is a part of the work that no program can avoid. Each takes what the feature takes.
"""

import contextlib
import csv
import io
import json
import zlib
from collections.abc import Callable
from typing import NamedTuple

import cv2
import nibabel
import nrrd
import numpy as np
import SimpleITK as sitk  # noqa: N813
import tifffile
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.io import loadmat
from scipy.ndimage import find_objects
from skimage import segmentation


class Peer(NamedTuple):
    name: str
    call: Callable
    is_floor: bool


def peer(name):
    return lambda call: Peer(name, call, False)


def floor(name):
    return lambda call: Peer(f"*{name}*", call, True)


def load(path):
    """By the library that people use for the format."""
    readers = {
        ".tif": tifffile.imread,
        ".npy": np.load,
        ".mat": lambda path: loadmat(path)["labels"],
        ".gz": lambda path: np.asanyarray(nibabel.load(path).dataobj),
        ".nrrd": lambda path: nrrd.read(str(path))[0],
    }
    return readers.get(path.suffix, lambda path: np.asarray(Image.open(path)))(path)


@peer("usual reader")
def reader(out, files):
    for path in files if isinstance(files, list) else [files]:
        load(path)


@floor("decode")
def decode(out, *inputs):
    for files in inputs:
        reader.call(out, files)


@peer("felzenszwalb")
def felzenszwalb(out, image):
    labels = segmentation.felzenszwalb(load(image)[..., :3], scale=300, sigma=0.8, min_size=1000)
    cv2.imwrite(out / "labels.png", labels.astype(np.uint16))


@peer("SLIC")
def slic(out, image):
    cv2.imwrite(out / "labels.png", segmentation.slic(load(image), 1200).astype(np.uint16))


@peer("GrabCut, 1 round")
def grabcut(out, image, prompt):
    rgb = load(image)
    if isinstance(prompt, tuple):
        start = None, prompt, None, None, 1, cv2.GC_INIT_WITH_RECT
    else:
        mask = cv2.resize(load(prompt), rgb.shape[1::-1]) + cv2.GC_PR_BGD
        start = mask, None, None, None, 1, cv2.GC_INIT_WITH_MASK
    cv2.imwrite(out / "mask.png", cv2.grabCut(rgb, *start)[0] % 2)


def _simple_itk(fuse, out, maps):
    images = [sitk.GetImageFromArray(load(each)) for each in maps]
    sitk.WriteImage(fuse(images), out / "labels.nii.gz")


@peer("SimpleITK")
def label_voting(out, maps):
    _simple_itk(sitk.LabelVoting, out, maps)


@peer("SimpleITK")
def staple(out, maps):
    _simple_itk(sitk.MultiLabelSTAPLE, out, maps)


@floor("count pairs")
def count_pairs(out, files):
    labels, truth = map(load, files[:2])
    np.unique(labels * (np.int64(truth.max()) + 1) + truth, return_counts=True)


@peer("surface-distance")
def surface_distances(out, files):
    from surface_distance import compute_robust_hausdorff, compute_surface_distances

    labels, truth = map(load, files[:2])
    for id_ in range(1, truth.max() + 1):
        distances = compute_surface_distances(truth == id_, labels == id_, [1] * truth.ndim)
        compute_robust_hausdorff(distances, 95)


@floor("fill polygons")
def fill_polygons(out, files):
    for path in files:
        for each in json.loads(path.with_suffix(".json").read_bytes())["annotations"]:
            coco_mask.frPyObjects(each["segmentation"], 480, 640)


@peer("pycocotools")
def average_precision(out, files):
    with contextlib.redirect_stdout(io.StringIO()):
        results, truth = map(COCO, files[:2])
        for each in results.anns.values():
            each["score"] = 1
        evaluation = COCOeval(truth, results, "segm")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()


@floor("count pairs")
def count_pairs_in_folders(out, folders):
    for path in folders[0].iterdir():
        np.bincount((load(path) * 6 + load(folders[1] / path.name)).ravel())


@floor("deflate labels")
def deflate(out, result, *_):
    (out / "labels").write_bytes(zlib.compress(result.labels, 1))


@peer("rasterio")
def polygonise(out, result, *_):
    from rasterio.features import shapes

    with (out / "polygons").open("w") as file:
        for shape, label in shapes(result.labels.astype(np.int32, copy=False)):
            file.write(json.dumps({"type": "Feature", "id": int(label), "geometry": shape}))


@floor("boxes as CSV")
def boxes(out, result, *_):
    labels = result.labels
    found = zip(np.bincount(labels.ravel())[1:].tolist(), find_objects(labels), strict=True)
    with (out / "boxes").open("w") as file:
        csv.writer(file).writerows(
            (area, *(end for side in box for end in (side.start, side.stop)))
            for area, box in found
            if area
        )
