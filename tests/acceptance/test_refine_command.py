"""`segfuse refine` and `segfuse segment --superpixels`, on files as people have them."""

import json
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import segfuse
from tests.command import run_command

TRUTH = cv2.circle(np.zeros((120, 160), np.uint8), (70, 60), 40, 1, -1)
COARSE = TRUTH[4::8, 4::8]
SOFT = cv2.GaussianBlur(np.float32(TRUTH[1::2, 1::2]), (0, 0), 2)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos/trip", "masks/trip"):
        Path(folder).mkdir(parents=True)
    Image.fromarray(np.uint8([(40, 90, 160), (220, 180, 60)])[TRUTH]).save("photos/disc.png")
    return partial(run_command, capsys, monkeypatch)


def test_a_mask_comes_back_in_its_own_greys_or_palette(run):
    Image.fromarray(255 * COARSE).save("grey.png")
    coloured = Image.fromarray(3 * COARSE)
    coloured.putpalette([0, 0, 0] * 3 + [200, 10, 10])
    coloured.save("palette.png")
    for name, mode, inside in ("grey", "L", 255), ("palette", "P", 3):
        ran = run("refine", "photos/disc.png", f"{name}.png", "-o", "out")
        assert (ran.status, f"out/{name}.refined.png and 1 more (classes" in ran.out) == (0, True)
        refined = Image.open(f"out/{name}.refined.png")
        assert refined.mode == mode
        assert_array_equal(refined, inside * TRUTH)
        assert Image.open(f"out/{name}.refined.overlay.png").size == refined.size
    assert refined.convert("RGB").getpixel((70, 60)) == (200, 10, 10)


def test_an_array_is_taken_as_the_library_takes_it_and_true_is_white(run):
    Image.fromarray(COARSE > 0).save("bits.png")
    np.save("batch.npy", COARSE[None, None] > 0)
    np.save("floats.npy", np.float32(COARSE))
    kinds = {"bits.png": "classes", "batch.npy": "classes", "floats.npy": "probabilities"}
    for name, kind in kinds.items():
        assert f"({kind}" in run("refine", "photos/disc.png", name, "-o", "out").out
        refined = Image.open(f"out/{Path(name).stem}.refined.png")
        assert_array_equal(np.asarray(refined) > 127, TRUTH)


def test_probabilities_stay_probabilities(run):
    Image.fromarray((255 * SOFT).round().astype(np.uint8)).save("masks/one.png")
    np.save("masks/two.npy", np.stack([1 - SOFT, SOFT]))
    for name in ("one.png", "two.npy"):
        ran = run("refine", "photos/disc.png", f"masks/{name}", "-o", "out", "--json")
        assert json.loads(ran.out)[0]["kind"] == "probabilities"
    assert_array_equal(np.asarray(Image.open("out/one.refined.png")) > 127, TRUTH)
    assert_array_equal(np.load("out/two.refined.npy").argmax(axis=0), TRUTH)
    ran = run("refine", "photos/disc.png", "masks/one.png", "-o", "ids", "--kind", "classes")
    assert "(classes, " in ran.out


def test_folders_are_paired_by_name_and_a_rerun_skips_what_is_done(run):
    Image.open("photos/disc.png").save("photos/trip/disc.tif")
    for name in ("disc.png", "trip/disc.npy", "alone.png"):
        segfuse.write_labels(f"masks/{name}", COARSE)
    for done in ("done", "skipped"):
        ran = run("refine", "photos", "masks", "-o", "out", "--json")
        assert ran.status == 1
        assert "masks/alone.png: photos has no image named alone" in ran.err
        assert [each["status"] for each in json.loads(ran.out)] == ["failed", done, done]
    assert_array_equal(segfuse.read_labels("out/trip/disc.refined.png"), TRUTH)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("photos/disc.png masks -o out", 2, "masks is a folder of masks"),
        ("photos masks -o masks/out", 2, "is within masks"),
        ("photos masks -o out --working-size 1", 2, "working_size=1"),
        ("photos masks -o out", 1, "has the same name"),
        ("photos/disc.png missing.png -o out", 1, "missing.png"),
        ("photos/disc.png masks/disc.npy -o out", 1, "turn or transpose"),
    ],
)
def test_what_is_wrong_is_named_and_nothing_is_written(run, arguments, status, message):
    for name in ("disc.png", "disc.npy"):
        segfuse.write_labels(f"masks/{name}", TRUTH.T)
    ran = run("refine", *arguments.split())
    assert (ran.status, message in ran.err) == (status, True), ran.err
    assert not list(Path().rglob("*.refined.*"))


def test_segment_makes_exactly_the_superpixels_and_says_when_a_cut_falls_short(run, photo):
    ran = run("segment", str(photo), "-o", "out", "--superpixels", "2000", "--compactness", "20")
    assert "2,000 regions" in ran.out
    assert segfuse.read_labels("out/coffee.labels.png").max() == 2000
    ran = run("segment", str(photo), "-o", "cut", "--regions", "2000")
    assert "and not 2,000" in ran.err
    assert run("segment", str(photo), "-o", "x", "--regions", "9", "--superpixels", "9").status == 2
