import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pycocotools import mask as coco

from segfuse import InputError, read_masks
from segfuse.io import rle

MASK = np.array([[0, 1, 1], [0, 1, 0]], bool)
RLE = {"size": [2, 3], "counts": [2, 3, 1]}


def compressed(mask):
    encoded = coco.encode(np.asfortranarray(mask, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def read(document, **options):
    return read_masks(json.dumps(document).encode(), name="masks.json", **options)


@given(arrays.arrays(bool, st.tuples(st.integers(1, 4), st.integers(1, 40), st.integers(1, 40))))
def test_masks_are_what_pycocotools_encoded(stack):
    masks = read([compressed(mask) for mask in stack])
    np.testing.assert_array_equal([mask.decode() for mask in masks], stack)
    assert [mask.area for mask in masks] == stack.sum(axis=(1, 2)).tolist()


@given(st.lists(st.integers(0, 2**27), min_size=1, max_size=12))
def test_long_counts_are_written_as_pycocotools_writes_them(counts):
    size = [sum(counts), 1]
    text = coco.frPyObjects({"size": size, "counts": counts}, *size)["counts"].decode()
    assert rle.compress(np.array(counts)) == text
    assert rle.decompress(text).tolist() == counts


@pytest.mark.parametrize(
    ("document", "score"),
    [
        (RLE, None),
        ([{"segmentation": RLE, "predicted_iou": 0.9, "area": 3}], 0.9),
        ([{"segmentation": compressed(MASK), "image_id": 4, "score": 0.5}], 0.5),
        ({"image": {"image_id": 1}, "annotations": [{"segmentation": compressed(MASK)}]}, None),
    ],
    ids=["bare", "sam", "coco results", "sa-1b"],
)
def test_each_tools_layout_is_read(document, score):
    (mask,) = read(document)
    np.testing.assert_array_equal(mask.decode(), MASK)
    assert mask.score == score


def test_of_several_images_the_caller_picks_one():
    annotations = [
        {"image_id": 7, "segmentation": RLE},
        {"image_id": 9, "segmentation": compressed(MASK.T)},
    ]
    with pytest.raises(InputError, match="pick one of 7, 9 with the option image_id"):
        read({"annotations": annotations})
    (mask,) = read({"annotations": annotations}, image_id=9)
    np.testing.assert_array_equal(mask.decode(), MASK.T)
    with pytest.raises(InputError, match="no mask has image_id 8"):
        read({"annotations": annotations}, image_id=8)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([1, 2], "expected a list of RLE masks"),
        ({"shapes": []}, "mask 0: expected a segmentation"),
        ([{"segmentation": [[0, 0, 5, 0, 5, 5]]}], "polygons.*annToRLE"),
        ([RLE, compressed(MASK.T)], "mask 1: it is 2 x 3 pixels, and the first is 3 x 2"),
        (RLE | {"counts": [2, 3]}, "do not add up"),
        (RLE | {"counts": [9, -3]}, "do not add up"),
        (RLE | {"counts": [2.5, 3.5]}, "whole numbers"),
        (RLE | {"counts": "b'231'"}, r"counts\.decode\(\)"),
        (RLE | {"counts": "o" * 20 + "0"}, "longer than any image"),
        (RLE | {"size": [6]}, r"not \[height, width\]"),
        (RLE | {"score": "high"}, "score is not a number"),
        (RLE | {"score": np.nan}, "score is not a number"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(document, message):
    with pytest.raises(InputError, match=rf"^masks\.json: .*{message}"):
        read(document)


def test_text_is_read_as_windows_saves_it_and_refused_when_cut():
    for encoding in ("utf-8-sig", "utf-16"):
        assert read_masks(json.dumps(RLE).encode(encoding))[0].area == 3
    with pytest.raises(InputError, match=r"not JSON.*line 1"):
        read_masks(json.dumps(RLE).encode()[:-3])
