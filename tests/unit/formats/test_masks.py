import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pycocotools import mask as coco

from segfuse import InputError, LimitError, Limits, Mask, fuse, read_masks, save
from segfuse.core.masks import union
from segfuse.io import encode_data_set, rle
from tests.annotations import data_set, labelme, polygon_result, square, task, write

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
        ([1, 2], "expected COCO, SAM's RLE, LabelMe"),
        ({"shapes": []}, "expected COCO"),
        ([{"segmentation": [[0, 0, 5, 0, 5, 5]]}], "size of its image is unknown"),
        ([{"segmentation": MASK.tolist()}], "output_mode='coco_rle'"),
        ([RLE, compressed(MASK.T)], "mask 1: it is 2 x 3 pixels, and its image is 3 x 2"),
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


@given(
    arrays.arrays(bool, st.tuples(st.just(3), st.integers(1, 6), st.integers(1, 6))),
    st.integers(-7, 7),
    st.integers(-7, 7),
)
def test_boxes_crops_unions_and_placing_agree_with_the_pixels(stack, x, y):
    masks, (height, width) = list(map(Mask.of, stack)), stack[0].shape
    assert union(masks).counts.tolist() == Mask.of(stack.any(axis=0)).counts.tolist()
    left, top, columns, rows = masks[0].box
    assert [left, top, columns, rows] == coco.toBbox(compressed(stack[0])).tolist()
    crop = stack[0, top : top + rows, left : left + columns]
    np.testing.assert_array_equal(masks[0].cropped(), crop)

    canvas = np.zeros((30, 30), bool)
    canvas[10 + y : 10 + y + height, 10 + x : 10 + x + width] = stack[0]
    placed = Mask.placed(stack[0], x, y, 4, 5)
    assert placed.counts.tolist() == Mask.of(canvas[10:14, 10:15]).counts.tolist()


@pytest.mark.parametrize("format", ["coco", "coco-panoptic", "cvat", "label-studio"])
def test_an_image_is_picked_by_its_name_in_any_format(tmp_path, format):
    given = data_set({"a.jpg": [("cat", square(1, 1, 4))], "b.jpg": [("dog", square(2, 3, 5))]})
    path, *_ = write(tmp_path, encode_data_set(given, format))
    for name in ("b", "b.jpg"):
        (mask,) = read_masks(path, image_id=name)
        assert (mask.name, mask.box, mask.area) == ("dog", (2, 3, 5, 5), 25)
    with pytest.raises(InputError, match="no mask has image_id c"):
        fuse([path, path], image_id="c")


def test_each_annotator_of_a_file_is_an_input_or_is_picked():
    boxes = {who: [polygon_result(square(2, 2, 4 + who), "cat")] for who in (1, 2, 3)}
    file = json.dumps([task("a.jpg", boxes)]).encode()
    assert np.count_nonzero(fuse([file]).labels) == 36
    assert read_masks(file, rater="annotator 3")[0].area == 49
    with pytest.raises(InputError, match="pick one of annotator 1, annotator 2, annotator 3"):
        read_masks(file)


def test_what_has_no_area_is_named_in_a_warning(caplog):
    document = labelme([("cat", square(1, 1, 4)), ("eye", [[1, 1]], {"shape_type": "point"})])
    assert len(read(document)) == 1
    assert caplog.messages == ["Left out of the masks: point (1)"]


def test_short_polygons_with_long_outlines_are_past_the_limit():
    document = labelme([("line", [[0, 0], [40, 0], [40, 1], [0, 1]])] * 100)
    with pytest.raises(LimitError, match="outline of the first 30 masks"):
        read(document, limits=Limits(max_pixels=1200))


class TestClassesOfAConsensus:
    CAT, DOG = square(1, 1, 6), square(20, 10, 8)

    def objects(self, tmp_path, documents):
        save(tmp_path / "coco.json", fuse([json.dumps(each).encode() for each in documents]))
        masks = read_masks(tmp_path / "coco.json")
        return sorted((mask.area, mask.name, mask.category, mask.score) for mask in masks)

    def test_names_are_voted_on_and_the_score_is_the_share_who_drew_it(self, tmp_path):
        drawn = [("cat", self.CAT), ("dog", self.DOG)], [("lynx", self.CAT), ("dog", self.DOG)]
        documents = map(labelme, [*drawn, [("cat", self.CAT)]])
        assert self.objects(tmp_path, documents) == [(36, "cat", 1, 1), (64, "dog", 2, 0.666667)]

    def test_result_lists_keep_their_ids_and_take_names_from_a_data_set(self, tmp_path):
        entry = {"image_id": 1, "category_id": 17, "segmentation": RLE}
        lists = [[entry | {"score": score}] for score in (0.2, 0.6)]
        assert self.objects(tmp_path, lists) == [(3, "17", 17, 0.4)]
        named = {"annotations": [entry], "categories": [{"id": 17, "name": "cat"}]}
        assert self.objects(tmp_path, [*lists, named]) == [(3, "cat", 17, 0.6)]

    def test_a_vote_is_on_names_though_each_file_has_other_classes(self):
        drawn = [("dog", self.DOG)], [("cat", self.DOG)], [("dog", self.DOG), ("ant", self.CAT)]
        consensus = fuse([json.dumps(labelme(each)).encode() for each in drawn], "vote")
        assert np.unique(consensus.labels).tolist() == [0, 3]
