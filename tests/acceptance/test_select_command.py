"""`segfuse select`, with clicks and with a detector's files."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import segfuse
from tests.cluster import photo_of_width
from tests.command import run_command

PHOTO = photo_of_width(150)
BOXES = [[42, 4, 62, 76], [80.5, 15, 28, 68]]


@pytest.fixture(scope="module")
def result():
    return segfuse.segment(segfuse.read_image(PHOTO))


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name in ("cup.jpg", "photos/000139.jpg", "photos/000285.jpg"):
        Path(name).write_bytes(PHOTO)
    return partial(run_command, capsys, monkeypatch, "select")


def mask_in(path):
    return np.asarray(Image.open(path)) > 0


def test_clicks_give_a_mask_and_a_cutout_and_another_prompt_replaces_them(run, result):
    clicks = "--include", "70,30", "--include", "70,60", "--exclude", "35,65"
    assert run("cup.jpg", *clicks, "-o", ".").status == 0
    wanted = result.select(include=[(70, 30), (70, 60)], exclude=[(35, 65)])
    assert_array_equal(mask_in("cup.mask.png"), wanted)
    assert_array_equal(mask_in("cup.cutout.png")[..., 3], wanted)
    again = json.loads(run(".", *clicks, "-o", ".", "--json").out)
    assert [each["status"] for each in again] == ["skipped", "done", "done"]

    assert run("cup.jpg", "--box", "-5,4,109,76", "-o", ".").status == 0
    assert_array_equal(mask_in("cup.mask.png"), result.select(box=(-5, 4, 109, 76)))


def test_scribbles_come_from_a_file_and_someones_mask_is_not_replaced(run, result):
    scribbles = np.zeros((100, 150), np.uint8)
    scribbles[20:50, 70], scribbles[85, 30:110] = 1, 2
    segfuse.write_labels("strokes.png", scribbles)
    Path("cup.mask.png").write_bytes(b"mine")
    (entry,) = json.loads(run("cup.jpg", "--scribbles", "strokes.png", "-o", ".", "--json").out)
    assert_array_equal(mask_in(entry["outputs"]["mask.png"]), result.select(scribbles=scribbles))
    assert Path("cup.mask.png").read_bytes() == b"mine"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_detectors_results_become_masks_with_their_ids_and_scores(run, result, encoding):
    found = [{"image_id": 139, "category_id": 47, "bbox": box, "score": 0.9} for box in BOXES]
    found += [{**found[0], "score": 0.1}, {**found[0], "bbox": [150, 3, 0, 9]}]
    found += [{**found[0], "image_id": 7}]
    Path("found.json").write_text(json.dumps(found), encoding)
    ran = run("photos", "--boxes", "found.json", "--min-score", "0.5", "-o", "out")
    assert (ran.status, "(2 objects" in ran.out, "(0 objects" in ran.out) == (0, True, True)
    masks = segfuse.read_masks("out/000139.objects.json", image_id=139)
    assert [(mask.category, mask.score) for mask in masks] == [(47, 0.9)] * 2
    assert_array_equal([mask.decode() for mask in masks], [result.select(box=b) for b in BOXES])

    assert "Give --image-id" in run("cup.jpg", "--boxes", "found.json", "-o", "out").err
    assert run("cup.jpg", "--boxes", "found.json", "--image-id", "7", "-o", "out").status == 0
    assert len(segfuse.read_masks("out/cup.objects.json")) == 1


def test_a_data_set_names_its_images_and_classes(run):
    data_set = {
        "images": [{"id": 139, "file_name": "a\\cup.jpg"}, {"id": 2, "file_name": "000139.jpg"}],
        "categories": [{"id": 1, "name": "cup"}],
        "annotations": [{"image_id": 139, "category_id": 1, "bbox": BOXES[0]}],
    }
    Path("set.json").write_text(json.dumps(data_set))
    ran = run("cup.jpg", "photos/000139.jpg", "--boxes", "set.json", "-o", "out", "--json")
    assert [len(each["areas"]) for each in json.loads(ran.out)] == [1, 0]
    assert segfuse.read_masks("out/cup.objects.json")[0].name == "cup"


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ([], 2, "say what to select"),
        (["--include", "3"], 2, "x,y"),
        (["--include", "300,3"], 1, "outside the picture"),
        (["--boxes", "cup.jpg"], 2, "not JSON"),
        (["--boxes", "corners.json"], 2, "bbox"),
        (["--box", "1,1,5,5", "--outputs", "labels.png"], 2, "mask.png"),
    ],
)
def test_a_bad_prompt_is_explained(run, flags, status, cause):
    Path("corners.json").write_text('[{"box": {"xmin": 1}}]')
    ran = run("cup.jpg", *flags, "-o", "out")
    assert (ran.status, cause in ran.err) == (status, True)
