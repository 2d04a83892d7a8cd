"""From a folder, as people have it, to examples."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse._runtime.threads import Threads
from segfuse.core.label_map import VOID
from segfuse.core.limits import DEFAULT_LIMITS
from segfuse.core.options import parse_options
from segfuse.training import TrainOptions
from segfuse.training.examples import BACKGROUND, read_examples
from segfuse.training.samples import find_samples
from tests.files import ground_truth, saved, scene
from tests.maps import voronoi
from tests.unit.engine import naive

OBJECTS = np.zeros((48, 64), np.int32)
OBJECTS[5:20, 5:20], OBJECTS[5:20, 20:40], OBJECTS[30:40, 30:60] = 7, 70_000, 3


def put(folder, images, labels):
    for name in images:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(scene(), "PNG"))
    for name, ids in labels.items():
        segfuse.write_labels(folder / name, ids)


def read(folder, *labels, **options):
    samples = find_samples(folder, [folder / each for each in labels], DEFAULT_LIMITS)
    return read_examples(samples, parse_options(TrainOptions, options), DEFAULT_LIMITS, Threads(1))


def assert_same_regions(truth, ids):
    assert_array_equal(naive.components(truth), naive.components(ids + 1))


@pytest.mark.parametrize(
    ("images", "labels", "annotators"),
    [
        (["images/a.png", "images/a_1.png"], ["labels/a.tif", "labels/a_1.npy"], 1),
        (["images/a.png", "images/a_1.png"], ["masks/a_mask.tif", "masks/a_1.labels.tif"], 1),
        (["a.png", ".hidden/b.png", "._a.png"], ["labels/a.tif"], 1),
        (["images/x/a.png", "images/y/a.png"], ["labels/x/a.tif", "labels/y/a.tif"], 1),
        (["images/img_1.png", "images/img_10.png"], ["labels/mask_1.tif", "labels/10.tif"], 1),
        (["images/x/x_1_leftImg8bit.png"], ["labels/x/x_1_gtFine_labelIds.tif"], 1),
        (["1_img.png", "2_img.png"], ["1_masks.tif", "2_masks.tif"], 1),
        (["images/a.png", "images/b.png"], ["labels/train/a.tif", "labels/val/b.tif"], 1),
        (["images/a.png"], ["labels/first/a.tif", "labels/second/a.npy"], 2),
    ],
)
def test_labels_find_their_images(tmp_path, images, labels, annotators):
    put(tmp_path, images, dict.fromkeys(labels, OBJECTS))
    examples = read(tmp_path)
    assert len(examples) == len(labels) // annotators
    for example in examples:
        assert example.has_objects
        assert len(example.truths) == annotators
        assert_same_regions(example.truths[-1], OBJECTS)
        assert_array_equal(example.truths[0] == BACKGROUND, OBJECTS == 0)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"labels/a.tif": OBJECTS}, r"b\.png has no labels"),
        ({f"labels/{n}.tif": OBJECTS for n in "abc"}, r"c\.tif has no image"),
        ({f"labels/{n}.tif": OBJECTS for n in ("a", "b_1", "b_2")}, r"b_2\.tif are both for"),
        ({"labels/a.tif": OBJECTS, "labels/b.tif": OBJECTS.T}, r"b\.tif.*b\.png"),
        (
            {"labels/a.tif": OBJECTS, "labels/b.tif": OBJECTS * 0 + 9},
            r"b\.tif: every pixel is void",
        ),
        ({"labels/a.tif": OBJECTS, "masks/a.tif": OBJECTS}, "may be the labels"),
        ({f"labels/{n}/a.tif": OBJECTS for n in ("train", "val")}, r"a\.tif are both for"),
        ({}, "has no labels/"),
    ],
)
def test_what_is_missing_or_mismatched_is_named(tmp_path, labels, message):
    put(tmp_path, ["images/a.png", "images/b.png"], labels)
    with pytest.raises(segfuse.InputError, match=message):
        read(tmp_path, void=9)


def test_an_export_serves_and_an_image_left_empty_is_all_background(tmp_path):
    put(tmp_path, ["images/a.png", "images/b.png"], {})
    names = ("upload/a.jpg", "b.png", "elsewhere.png")
    square = {
        "id": 1,
        "image_id": 0,
        "category_id": 1,
        "segmentation": [[5, 5, 20, 5, 20, 20, 5, 20]],
    }
    images = [{"id": n, "file_name": x, "height": 48, "width": 64} for n, x in enumerate(names)]
    coco = {"images": images, "annotations": [square], "categories": [{"id": 1, "name": "cell"}]}
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    for first, second in read(tmp_path, "coco.json"), read(tmp_path):
        assert_array_equal(first.truths[0] != BACKGROUND, OBJECTS == 7)
        assert (second.truths == BACKGROUND).all()


def test_an_image_is_never_its_own_labels(tmp_path):
    put(tmp_path, ["a.png"], {})
    with pytest.raises(segfuse.InputError, match=r"a\.png has no labels"):
        read(tmp_path, ".")


def test_of_namesakes_in_an_export_an_image_gets_its_own(tmp_path):
    put(tmp_path, ["images/train/a.png", "images/val/a.png"], {})
    for split, right in ("train", 0.5), ("val", 0.25):
        (tmp_path / "labels" / split).mkdir(parents=True)
        (tmp_path / "labels" / split / "a.txt").write_text(f"0 0 0 {right} 0 {right} 1 0 1")

    def widths(examples):
        return [(each.truths[:, 9] != BACKGROUND).sum(axis=1).tolist() for each in examples]

    assert widths(read(tmp_path)) == [[32], [16]]
    assert widths(read(tmp_path / "images/val", tmp_path / "labels")) == [[16]]


@pytest.mark.parametrize(("ground", "things"), [(255, [0]), (1, [2]), (0, [1, 2]), (9, [3, 4, 5])])
def test_things_that_lie_apart_are_objects_whatever_the_ids(tmp_path, ground, things):
    ids = np.full((48, 64), ground, np.uint8)
    for n in range(6):
        ids[10 + 3 * n :][:8, 3 + 10 * n :][:, :7] = things[n % len(things)]
    put(tmp_path, ["images/a.png"], {"labels/a.png": ids})
    (example,) = read(tmp_path)
    assert example.has_objects
    assert_array_equal(example.truths[0] == BACKGROUND, ids == ground)


def test_gaps_between_the_regions_of_a_scene_are_no_background(tmp_path):
    ids = np.repeat([3, 0, 5, 0, 8, 0], [20, 1, 20, 1, 21, 1])[None].repeat(48, 0).astype(np.uint8)
    put(tmp_path, ["images/a.png"], {"labels/a.png": ids})
    assert not read(tmp_path)[0].has_objects
    assert read(tmp_path, kind="instances")[0].has_objects


def test_objects_that_shrink_to_specks_are_pointed_out(tmp_path, caplog):
    put(tmp_path, ["images/a.png"], {"labels/a.tif": OBJECTS})
    read(tmp_path, working_size=64)
    assert not caplog.text
    read(tmp_path, working_size=16)
    assert "raise working_size" in caplog.text


def test_bands_are_picked_as_for_segmenting(tmp_path):
    put(tmp_path, ["images/a.png"], {"labels/a.tif": OBJECTS})
    assert np.ptp(read(tmp_path)[0].rgb, axis=2).any()
    assert not np.ptp(read(tmp_path, bands=[1])[0].rgb, axis=2).any()


def test_classes_become_their_pieces_and_a_mat_file_brings_its_annotators(tmp_path):
    random = np.random.default_rng(0)
    classes = [(voronoi(random, (48, 64), 40) % 4).astype(np.uint8) + 1 for _ in range(3)]
    put(tmp_path, ["images/a.png"], {})
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.mat").write_bytes(ground_truth(classes))
    (example,) = read(tmp_path)
    assert not example.has_objects
    for truth, ids in zip(example.truths, classes, strict=True):
        assert_same_regions(truth, ids)
        assert np.unique(truth).size == naive.components(ids).max()


def test_a_band_of_void_is_an_outline_and_a_wide_one_stays_unknown(tmp_path):
    ids = np.repeat([1, 255, 2, 255], [20, 4, 20, 20])[None].repeat(48, 0).astype(np.uint8)
    put(tmp_path, ["images/a.png"], {"labels/a.png": ids})
    row = read(tmp_path, void=255)[0].truths[0, 0]
    assert np.flatnonzero(np.diff(row)).tolist() == [21, 43]
    assert_array_equal(row == VOID, np.arange(64) >= 44)


def test_labels_shrink_with_their_image(tmp_path):
    put(tmp_path, ["images/a.png"], {"labels/a.tif": OBJECTS})
    (example,) = read(tmp_path, working_size=32)
    assert example.rgb.shape == (24, 32, 3)
    assert_same_regions(example.truths[0], OBJECTS[1::2, 1::2])
