"""The files of several objects, against other libraries' reading of them."""

import io
import json

import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal
from PIL import Image
from pycocotools import mask as coco

from segfuse.core import Runs
from segfuse.outputs import SELECTION_OUTPUTS, Selection, SourceImage, parse_objects


def rendered(name, masks, said=None):
    objects = parse_objects({"objects": said or [{}] * len(masks)})
    runs = [Runs.encode(mask.astype(np.int32)) for mask in masks]
    selection = Selection(masks.shape[1:], objects, runs)
    return SELECTION_OUTPUTS[name].render(selection, SourceImage("a.png", None))


@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
@pytest.mark.parametrize("seed", range(12))
def test_every_file_holds_the_masks_even_if_they_overlap_or_are_empty(seed):
    rng = np.random.default_rng(seed)
    shares = rng.permutation([0, 0.2, 0.6, 1])[: seed % 5]
    masks = rng.random((len(shares), *rng.integers(1, 12, 2))) < shares[:, None, None]

    union = np.asarray(Image.open(io.BytesIO(rendered("mask.png", masks))))
    assert_array_equal(union, 255 * masks.any(axis=0))
    labels = np.asarray(Image.open(io.BytesIO(rendered("objects.png", masks))))
    assert_array_equal(labels > 0, union > 0)
    areas = masks.sum(axis=(1, 2))
    for y, x in np.argwhere(labels):
        assert masks[labels[y, x] - 1, y, x]
        assert areas[labels[y, x] - 1] == areas[masks[:, y, x]].min()

    annotations = json.loads(rendered("objects.json", masks))["annotations"]
    for mask, each in zip(masks, annotations, strict=True):
        assert_array_equal(coco.decode(each["segmentation"]), mask)
        assert (each["area"], each["bbox"]) == (mask.sum(), list(coco.toBbox(each["segmentation"])))

    features = json.loads(rendered("objects.geojson", masks))["features"]
    assert [each["id"] for each in features] == (np.flatnonzero(areas) + 1).tolist()
    y, x = np.indices(masks.shape[1:]) + 0.5
    for each in features:
        inside = shapely.contains_xy(shapely.geometry.shape(each["geometry"]), x, y)
        assert_array_equal(inside, masks[each["id"] - 1])


def test_namesakes_share_a_category_and_a_new_one_takes_no_given_id():
    said = [{"name": "cup"}, {"name": "cat", "category_id": 1}, {"name": "cup"}, {"name": "cat"}]
    said += [{"category_id": 0}, {}]
    document = json.loads(rendered("objects.json", np.ones((6, 2, 2), bool), said))
    assert [each["category_id"] for each in document["annotations"]] == [2, 1, 2, 1, 0, 3]
    names = {each["id"]: each["name"] for each in document["categories"]}
    assert names == {2: "cup", 1: "cat", 0: "0", 3: "object"}
