import json
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw
from pycocotools import mask as coco
from pycocotools.coco import COCO
from scipy import ndimage

from segfuse import Mask
from segfuse.io import FORMATS, Annotation, encode_data_set, encode_picture, read_data_sets
from tests.annotations import HEIGHT, WIDTH, cvat, data_set, labelme, result, square, task, write

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

PHOTO = encode_picture(np.zeros((HEIGHT, WIDTH), np.uint8))


def awkward_masks():
    """Holes, islands in holes, pieces, pinches, lines one pixel wide, and the image's edges."""
    random, shape = np.random.default_rng(0), (HEIGHT, WIDTH)
    rows, columns = np.indices(shape)
    radius = np.hypot(rows - 15, columns - 20)
    yield from (rows >= 0, rows == columns, rows == 0, radius == 0, (rows + columns) % 2 == 0)
    yield from (radius < 13, radius // 3 % 2 == 0, (radius < 9) | (rows == 15))
    for blur in (0, 0, 1, 1, 1, 2, 2, 3, 3, 4):
        yield ndimage.gaussian_filter(random.normal(size=shape), blur) > 0


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def read_back(folder, given, format):
    write(folder, encode_data_set(given, format) | {"a.png": PHOTO})
    (found,) = read_data_sets(folder)
    return [each for image in found.images.values() for each in image.objects]


@pytest.mark.parametrize("has_polygons", [True, False])
@pytest.mark.parametrize("format", [each for each in FORMATS if each != "coco-panoptic"])
def test_awkward_masks_come_back_one_object_each(tmp_path, format, has_polygons):
    masks = list(awkward_masks())
    given = data_set({"a.png": [("1", each) for each in masks]}, has_polygons=has_polygons)
    found = read_back(tmp_path, given, format)
    as_polygons = format == "yolo" or (has_polygons and format != "coco-results")
    for each, mask in zip(found, masks, strict=True):
        assert bool(each.polygons) == as_polygons
        assert iou(each.mask.decode(), mask) >= (0.98 if as_polygons else 1)


def test_labelmes_own_rasteriser_gives_the_mask():
    for mask in awkward_masks():
        (content,) = encode_data_set(data_set({"a.png": [("x", mask)]}), "labelme").values()
        canvas = Image.new("L", (WIDTH, HEIGHT))
        for shape in json.loads(content)["shapes"]:
            ImageDraw.Draw(canvas).polygon(list(map(tuple, shape["points"])), outline=1, fill=1)
        assert iou(np.array(canvas, bool), mask) >= 0.98


def test_yolos_own_rasteriser_gives_any_mask_in_one_piece():
    for mask in awkward_masks():
        pieces, _ = ndimage.label(mask, np.ones((3, 3)))
        piece = pieces == np.bincount(pieces[mask]).argmax()
        row = encode_data_set(data_set({"a.png": [("x", piece)]}), "yolo")["a.txt"].split()
        points = np.array(row[1:], np.float32).reshape(-1, 2) * [WIDTH, HEIGHT]
        filled = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [points.astype(np.int32)], 1)
        assert iou(filled > 0, piece) >= 0.98


def test_pycocotools_loads_the_file_and_its_results(tmp_path):
    masks = list(awkward_masks())
    given = data_set({"a.png": [("x", mask, 0.5) for mask in masks]})
    truth = COCO(*write(tmp_path, encode_data_set(given)))
    results = truth.loadRes(json.loads(*encode_data_set(given, "coco-results").values()))
    for index, mask in enumerate(masks, 1):
        assert iou(truth.annToMask(truth.anns[index]) > 0, mask) >= 0.98
        assert truth.anns[index]["area"] == coco.area(truth.annToRLE(truth.anns[index]))
        assert (results.annToMask(results.anns[index]) == mask).all()


def test_a_large_round_object_gets_an_outline_that_can_be_edited():
    disc = np.hypot(*np.indices((400, 400)) - 200) < 150
    given = data_set({"a.png": [("x", disc)]})
    (entry,) = json.loads(*encode_data_set(given).values())["annotations"]
    assert len(entry["segmentation"][0]) // 2 < 80  # its exact outline has 700 corners


@pytest.mark.parametrize("path", ["lvis/r1.json", "coco/instances.json"])
def test_a_public_coco_file_is_written_back_unchanged(data, path):
    written = json.loads(*encode_data_set(*read_data_sets(data / path)).values())
    document = json.loads((data / path).read_text())
    for each in (written, document):
        each["annotations"].sort(key=lambda entry: entry["id"])
    assert written == document


def test_the_tools_own_samples_are_written_back_unchanged(data):
    folder = data / "annotations"
    for name, content in encode_data_set(*read_data_sets(folder / "labelme")).items():
        assert json.loads(content) == json.loads((folder / "labelme" / name).read_text())

    path = folder / "label-studio/data_polygons.json"
    content, _ = encode_data_set(*read_data_sets(path)).values()
    (ours,), (theirs,) = json.loads(content), json.loads(path.read_text())
    assert ours["data"] == theirs["data"]
    assert ours["annotations"][0]["result"] == theirs["annotations"][0]["result"]


def test_cvats_shapes_are_written_back_unchanged():
    common = 'label="x" occluded="0" z_order="2"'
    shapes = (
        f'<box {common} xtl="1" ytl="2" xbr="8" ybr="9" rotation="30.00" group_id="4">'
        '<attribute name="size">007</attribute></box>'
        f'<ellipse {common} cx="5" cy="5" rx="3" ry="2" group_id="4"/>'
    )
    written = ElementTree.fromstring(
        *encode_data_set(*read_data_sets(cvat(shapes).encode())).values()
    )
    images = written.find("image"), ElementTree.fromstring(cvat(shapes)).find("image")
    ours, theirs = (
        ElementTree.canonicalize(ElementTree.tostring(e), strip_text=True) for e in images
    )
    assert ours == theirs
    assert written.findtext("meta/task/labels/label/attributes/attribute/name") == "size"


@pytest.mark.parametrize("format", ["coco", "coco-panoptic", "labelme", "cvat", "label-studio"])
def test_a_kept_shape_takes_a_new_class_score_and_attributes(tmp_path, format):
    given = data_set({"a.png": [("cat", square(2, 2, 5), 0.5, {"pose": "sitting"})]})
    (each,) = read_back(tmp_path / "1", given, format)
    assert (each.name, each.score, each.attributes) == ("cat", 0.5, {"pose": "sitting"})
    changed = replace(each, name="<a & b>", score=1.0, attributes={"age": "3"})
    given = replace(given, images={"a.png": replace(given.images["a.png"], objects=[changed])})
    (each,) = read_back(tmp_path / "2", given, format)
    assert (each.name, each.score, each.attributes) == ("<a & b>", 1, {"age": "3"})
    assert each.mask.box == (2, 2, 5, 5)


@pytest.mark.parametrize("format", ["coco", "coco-panoptic", "labelme", "cvat"])
def test_a_crowd_stays_one_and_is_written_as_pixels(tmp_path, format):
    given = data_set({"a.png": [("cat", np.eye(HEIGHT, WIDTH, dtype=bool), None, {}, True)]})
    (each,) = read_back(tmp_path, given, format)
    assert (each.is_crowd, each.polygons, each.attributes, each.mask.area) == (True, (), {}, HEIGHT)


def test_objects_from_two_raters_with_one_group_id_stay_two(tmp_path):
    document = labelme([("cat", square(x, 0, 2), {"group_id": 1}) for x in (0, 5)], "a.png")
    (given,) = read_data_sets(json.dumps(document).encode())
    image = replace(given.images["a.png"], objects=[*given.images["a.png"].objects] * 2)
    found = read_back(tmp_path, replace(given, images={"a.png": image}), "labelme")
    assert [each.mask.area for each in found] == [8, 8]


def test_a_new_region_uses_the_projects_own_controls():
    value = {"points": square(10, 10, 50)}
    results = [
        result("polygon", value, from_name="outline"),
        result("labels", value | {"labels": ["cat"]}, from_name="kind"),
        result("choices", value | {"choices": ["red"]}, from_name="colour"),
    ]
    (given,) = read_data_sets(json.dumps([task("a.jpg", {1: results})]).encode())
    new = Annotation(Mask.of(np.ones((HEIGHT, WIDTH), bool)), "dog", None, {"colour": "blue"})
    given = replace(given, images={"a.jpg": replace(given.images["a.jpg"], objects=[new])})
    tasks, configuration = encode_data_set(given).values()
    written = json.loads(tasks)[0]["annotations"][0]["result"]
    controls = [
        [(r["from_name"], r["type"], r["to_name"]) for r in own] for own in (written, results)
    ]
    assert controls[0] == controls[1]
    assert (written[1]["value"]["labels"], written[2]["value"]["choices"]) == (["dog"], ["blue"])
    tags = [(each.tag, each.get("name")) for each in ElementTree.fromstring(configuration)]
    assert tags == [
        ("Image", "img"),
        ("Polygon", "outline"),
        ("Labels", "kind"),
        ("Choices", "colour"),
    ]


def test_in_a_panoptic_png_small_objects_lie_on_large_ones(tmp_path):
    drawn = [("hat", square(3, 3, 2)), ("cat", square(1, 1, 8))]
    found = read_back(tmp_path, data_set({"a.png": drawn}), "coco-panoptic")
    assert [(each.name, each.mask.area) for each in found] == [("hat", 4), ("cat", 60)]


def test_yolo_keeps_its_ids_and_mixes_no_boxes_with_polygons():
    box, triangle = "2 0.5 0.5 0.2 0.2\n", "2 0 0 1 0 1 1\n"
    files = encode_data_set(*read_data_sets(box.encode()))
    assert files["image.txt"] == box.encode()
    assert yaml.safe_load(files["data.yaml"]) == {"names": {0: "0", 1: "1", 2: "2"}}
    rows = encode_data_set(*read_data_sets((box + triangle).encode()))["image.txt"].splitlines()
    assert [len(row.split()) for row in rows] == [9, 7]


@pytest.mark.parametrize("format", FORMATS)
def test_no_name_leads_out_of_the_folder_or_onto_another_file(tmp_path, format):
    names = ["../../a.jpg", "/etc/a.jpg", "C:\\..\\a.jpg", "A.png", "..", "a\0b", "x" * 300]
    given = replace(data_set({name: [] for name in names}), rater="../../r")
    paths = write(tmp_path / "out", encode_data_set(given, format))
    assert all(path.resolve().is_relative_to(tmp_path.resolve() / "out") for path in paths)
    if format in ("labelme", "yolo", "coco-panoptic"):
        assert len({str(path).lower() for path in paths}) >= len(names)
