import csv
import io
import json
import os
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from segfuse import InputError, Member, Segmentation, fuse, read_labels, read_masks, save
from segfuse.core import LabelMap, Runs, strips
from segfuse.core.label_map import SegmentInfo
from segfuse.image import Picture
from segfuse.io import write_atomically
from segfuse.outputs import SEGMENTATION_OUTPUTS, pictures, segmentation_outputs
from tests.files import scene
from tests.hierarchies import cut_document, layered, layered_results

RGB = scene()
HALVES = np.where(np.arange(64) < 20, 1, 2).astype(np.int32) * np.ones((48, 1), np.int32)


@st.composite
def label_maps(draw):
    """Noise of few labels, which is full of holes, islands and corners that touch."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    ids = draw(st.sampled_from([[1, 2], [1, 1, 1, 2], [0, 1, 2], [0, 5, 5, 5, 70_000], [0], [1]]))
    return rng.choice(ids, rng.integers(1, 13, 2)).astype(np.int32)


def result_of(labels):
    strength = np.random.default_rng(0).random(labels.shape, np.float32)
    members = (Member("first", Runs.encode(labels)), Member("second", Runs.encode(labels[::-1])))
    return Segmentation(labels, strength, members, np.array([1.5, 0.5]), energy=(0.0,))


def rendered(name, labels, image=None):
    picture = None if image is None else Picture.of(image)
    return SEGMENTATION_OUTPUTS[name].render(result_of(labels), picture, '=1+1 "测试".jpg')


def picture_in(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def ids_of(labels):
    return np.unique(labels[labels != 0]).tolist()


@given(label_maps())
@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_pycocotools_decodes_exactly_the_label_map(labels):
    coco = COCO()
    coco.dataset = json.loads(rendered("coco.json", labels))
    coco.createIndex()
    assert coco.imgs[1]["file_name"] == '=1+1 "测试".jpg'
    assert list(coco.anns) == ids_of(labels)
    for label, annotation in coco.anns.items():
        np.testing.assert_array_equal(coco.annToMask(annotation), labels == label)
        y, x = np.nonzero(labels == label)
        assert annotation["area"] == len(x)
        assert annotation["bbox"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]


@given(label_maps())
@settings(max_examples=200)
def test_polygons_are_valid_and_are_exactly_their_pixels(labels):
    features = json.loads(rendered("regions.geojson", labels))["features"]
    assert [feature["properties"]["label"] for feature in features] == ids_of(labels)
    for feature in features:
        shape = shapely.geometry.shape(feature["geometry"])
        assert shape.is_valid, shapely.is_valid_reason(shape)
        y, x = np.nonzero(labels == feature["id"])
        assert shape.equals(shapely.union_all(shapely.box(x, y, x + 1, y + 1)))
        for polygon in shapely.get_parts(shape):
            assert polygon.exterior.is_ccw
            assert not any(hole.is_ccw for hole in polygon.interiors)


@given(label_maps(), st.sampled_from([1, -1, 2**32]))
def test_runs_give_back_exactly_the_label_map(labels, factor):
    labels = labels.astype(np.int64) * factor
    runs = json.loads(rendered("labels.json", labels))
    pixels = np.repeat(runs["labels"], runs["lengths"]).reshape(runs["height"], runs["width"])
    np.testing.assert_array_equal(pixels, labels)


def test_a_ring_is_one_polygon_with_a_hole_and_only_its_corners():
    labels = np.pad(np.full((2, 3), 2, np.int32), 1, constant_values=1)
    ring, _ = json.loads(rendered("regions.geojson", labels))["features"]
    assert ring["geometry"] == {
        "type": "Polygon",
        "coordinates": [
            [[0, 4], [0, 0], [5, 0], [5, 4], [0, 4]],
            [[1, 1], [1, 3], [4, 3], [4, 1], [1, 1]],
        ],
    }


def naive_row(label, labels, strength, rgb):
    y, x = np.nonzero(labels == label)
    sides = [
        (labels[other], max(strength[own], strength[other]))
        for own in zip(y, x, strict=True)
        for other in map(tuple, np.add(own, [(0, 1), (1, 0), (0, -1), (-1, 0)]))
        if 0 <= other[0] < labels.shape[0] and 0 <= other[1] < labels.shape[1]
        if labels[other] not in (0, label)
    ]
    return {
        "label": label,
        "area": len(x),
        "box": [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1],
        "centroid": pytest.approx([x.mean(), y.mean()], abs=0.0051),
        "mean_colour": pytest.approx(rgb[y, x].mean(axis=0).tolist(), abs=0.0051),
        "neighbours": sorted({neighbour for neighbour, _ in sides}),
        "boundary_strength": (
            pytest.approx(np.mean([value for _, value in sides]), abs=1e-4) if sides else None
        ),
    }


@given(label_maps())
def test_the_region_table_is_what_counting_pixels_gives(labels):
    rgb = np.random.default_rng(1).integers(0, 256, (*labels.shape, 3), np.uint8)
    strength = result_of(labels).boundaries
    expected = [naive_row(label, labels, strength, rgb) for label in ids_of(labels)]
    assert json.loads(rendered("regions.json", labels, rgb)) == expected


def test_the_csv_holds_the_same_table():
    rows = list(csv.DictReader(io.StringIO(rendered("regions.csv", HALVES, RGB).decode())))
    for row, region in zip(rows, json.loads(rendered("regions.json", HALVES, RGB)), strict=True):
        assert [float(cell) for cell in row.values()] == np.hstack(list(region.values())).tolist()
    assert (rows[1]["x"], rows[1]["width"], rows[1]["centroid_y"]) == ("20", "44", "23.5")


def test_the_overlay_marks_borders_on_any_colour_and_leaves_the_rest():
    drawn = picture_in(rendered("overlay.png", HALVES, RGB))
    assert drawn[:, 19:21].min() > 200
    np.testing.assert_array_equal(drawn[:, :16], RGB[:, :16])
    np.testing.assert_array_equal(drawn[:, 24:], RGB[:, 24:])
    assert picture_in(rendered("overlay.png", HALVES, np.full_like(RGB, 255))).min() < 200
    np.testing.assert_array_equal(pictures.overlay(RGB, np.ones_like(HALVES)), RGB)


def test_working_by_strips_leaves_no_seams(monkeypatch):
    rgb = scene(200, 64)
    labels = np.random.default_rng(0).integers(1, 4, (20, 8)).repeat(10, 0).repeat(8, 1)
    whole = pictures.overlay(rgb, labels), pictures.mean_colour_picture(rgb, LabelMap.of(labels))
    monkeypatch.setattr(strips, "STRIP_PIXELS", 1)
    np.testing.assert_allclose(pictures.overlay(rgb, labels), whole[0], atol=1)
    np.testing.assert_array_equal(pictures.mean_colour_picture(rgb, LabelMap.of(labels)), whole[1])


def test_mean_colours_fill_regions_and_keep_transparency():
    rgba = np.dstack([RGB, (HALVES == 1) * np.uint8(255)])
    filled = picture_in(rendered("mean.png", HALVES * (HALVES == 1), rgba))
    assert (filled[:, :20] == [*RGB[:, :20].mean(axis=(0, 1)).round(), 255]).all()
    assert not filled[:, 20:].any()


def test_boundary_strength_is_grey_from_0_to_255():
    grey = picture_in(rendered("boundaries.png", HALVES))
    np.testing.assert_allclose(grey, result_of(HALVES).boundaries * 255, atol=0.501)


def test_the_contact_sheet_draws_each_weight_as_a_bar():
    sheet = picture_in(rendered("ensemble.png", HALVES, RGB))
    is_bar = (sheet == (0x5E, 0xB1, 0xF2)).all(axis=2)
    first, second = (half.sum() for half in np.array_split(is_bar, 2, axis=1))
    assert first / second == pytest.approx(1.5 / 0.5, rel=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 1)])
@pytest.mark.parametrize("name", segmentation_outputs(has_hierarchy=False))
def test_every_output_takes_any_shape_and_needs_the_image_only_if_it_says_so(name, shape):
    labels = np.ones(shape, np.int32)
    assert rendered(
        name, labels, np.zeros(shape) if "image" in SEGMENTATION_OUTPUTS[name].needs else None
    )
    if "image" in SEGMENTATION_OUTPUTS[name].needs:
        with pytest.raises(InputError, match="pass the image too"):
            rendered(name, labels)


def test_save_tells_the_output_from_the_name(tmp_path):
    result, picture = layered(HALVES), Picture.of(RGB)
    names = {f"cat.{name}": name for name in SEGMENTATION_OUTPUTS}
    names |= {"a_overlay.PNG": "overlay.png", "a.tiff": "labels.tif", "a.csv": "regions.csv"}
    for file, name in names.items():
        save(tmp_path / file, result, RGB)
        assert (tmp_path / file).read_bytes() == SEGMENTATION_OUTPUTS[name].render(result, picture)

    with pytest.raises(InputError, match=r"one of labels\.png"):
        save(tmp_path / "cat.png", result, RGB)
    with pytest.raises(InputError, match="the image that was segmented"):
        save(tmp_path / "cat.png", result, RGB[1:], output="mean.png")


def test_a_consensus_is_saved_as_shapes_and_pictures_like_a_segmentation(tmp_path):
    consensus = fuse([HALVES, HALVES, np.roll(HALVES, 3)], kind="regions")
    for name in ("coco.json", "regions.geojson", "overlay.png", "mean.png"):
        save(tmp_path / f"fused.{name}", consensus, RGB)
        save(tmp_path / name, result_of(HALVES), RGB)
        assert (tmp_path / f"fused.{name}").read_bytes() == (tmp_path / name).read_bytes()


def test_a_vote_is_saved_with_its_classes_and_without_its_void(tmp_path):
    table = {3: SegmentInfo("road", (9, 8, 7), 0.75)}
    labels = np.array([[0, 3, 3, 4, 255]], np.uint8)
    consensus = fuse([replace(LabelMap.of(labels), table=table)] * 2, "vote", void=255)
    for name in ("coco.json", "regions.geojson", "labels.png"):
        save(tmp_path / name, consensus)

    coco = json.loads((tmp_path / "coco.json").read_text())
    assert [(each["id"], each["name"]) for each in coco["categories"]] == [(3, "road"), (4, "4")]
    assert [each["category_id"] for each in coco["annotations"]] == [3, 4]
    assert [mask.score for mask in read_masks(tmp_path / "coco.json")] == [0.75, None]
    features = json.loads((tmp_path / "regions.geojson").read_text())["features"]
    assert [feature["id"] for feature in features] == [3, 4]
    np.testing.assert_array_equal(read_labels(tmp_path / "labels.png"), labels)
    assert Image.open(tmp_path / "labels.png").convert("RGB").getpixel((1, 0)) == (9, 8, 7)


@given(layered_results(), st.data())
def test_the_hierarchys_file_gives_every_cut(result, data):
    document = json.loads(SEGMENTATION_OUTPUTS["hierarchy.json"].render(result, None))
    level = data.draw(st.sampled_from([0, 1, *result.hierarchy.heights]) | st.floats(0, 1))
    np.testing.assert_array_equal(cut_document(document, level), result.cut(level=level))


def test_save_writes_another_cut(tmp_path):
    result = layered(np.arange(1, 65, dtype=np.int32) * np.ones((48, 1), np.int32))
    save(tmp_path / "labels.png", result, level=0.8)
    np.testing.assert_array_equal(read_labels(tmp_path / "labels.png"), result.cut(level=0.8))
    save(tmp_path / "regions.json", result, RGB, regions=5)
    assert len(json.loads((tmp_path / "regions.json").read_text())) == 5


def test_what_needs_a_hierarchy_says_so_and_writes_nothing(tmp_path):
    for name, result, cut, cause in [
        ("hierarchy.json", result_of(HALVES), {}, "use the method hierarchy"),
        ("labels.png", result_of(HALVES), {"regions": 2}, "use the method hierarchy"),
        ("labels.png", fuse([HALVES, HALVES]), {"level": 0}, "one level of detail"),
        ("labels.png", layered(HALVES), {"regions": 2, "level": 0}, "only one"),
    ]:
        with pytest.raises(InputError, match=cause):
            save(tmp_path / name, result, **cut)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    write_atomically(tmp_path / "result", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "result", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["regions.geojson", "coco.json", "regions.json", "regions.csv"])
def test_a_file_is_the_same_in_batches_of_any_size(monkeypatch, name):
    random = np.random.default_rng(0)
    labels = random.integers(0, 30, (9, 20)).repeat(3, 0).repeat(2, 1)
    rgb = random.integers(0, 256, (*labels.shape, 3), np.uint8)
    whole = rendered(name, labels, rgb)
    monkeypatch.setattr(strips, "STRIP_PIXELS", 20)
    assert rendered(name, labels, rgb) == whole
