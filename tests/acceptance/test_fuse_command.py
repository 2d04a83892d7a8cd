"""`segfuse fuse`, as a user types it."""

import csv
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import segfuse
from segfuse.core import LabelMap
from segfuse.io.coco import encode_coco
from segfuse.outputs import consensus_outputs
from tests.command import run_command
from tests.maps import mosaic
from tests.unit.fusing.test_files import VOLUMES, nifti

MAPS = [mosaic(np.random.default_rng(seed), (60, 80)) for seed in range(3)]


@pytest.fixture
def fuse(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for folder, labels in zip("abc", MAPS, strict=True):
        segfuse.write_labels(f"{folder}.png", labels)
        segfuse.write_labels(f"{folder}/one.png", labels)
        segfuse.write_labels(f"{folder}/deep/=two.{'tif' if folder == 'b' else 'npy'}", labels.T)
    return lambda line: run_command(capsys, monkeypatch, "fuse", *line.split())


def test_files_give_what_the_library_gives(fuse):
    segfuse.write_labels("blank.png", 0 * MAPS[0])
    done = fuse("a.png b.png c.png blank.png -o out --criterion fmeasure --alpha .6 --outputs all")
    assert done.status == 0
    assert done.out.splitlines()[-1].split() == ["blank.png", "0.000", "0.000", "outlier"]
    names = ["a.png", "b.png", "c.png", "blank.png"]
    expected = segfuse.fuse(names, "fmeasure", alpha=0.6)
    for name, output in consensus_outputs(False, False, False).items():
        assert Path(f"out/consensus.{name}").read_bytes() == output.render(expected)


def test_folders_are_fused_by_name_and_a_missing_file_is_reported(fuse):
    Path("b/one.png").unlink()
    segfuse.write_labels("c/alone.png", MAPS[0])
    done = fuse("a b c -o out --weights 1,1,3")
    assert done.status == 1
    assert "missing: one is not in b\n" in done.err
    assert "error: alone: c/alone.png is the only map" in done.err
    assert done.out.splitlines()[-2].split()[:3] == ["b", "1", "2"]
    assert_array_equal(
        segfuse.read_labels("out/one.labels.png"), segfuse.fuse(MAPS[::2], weights=[1, 3]).labels
    )
    assert Path("out/deep/=two.disagreement.png").exists()
    rows = list(csv.DictReader(Path("out/summary.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["image"], row["maps"], row["missing"]) for row in rows] == [
        ("alone", "", "a; b"),
        ("deep/=two", "3", ""),
        ("one", "2", "b"),
    ]


def test_masks_as_json_or_an_array_become_a_partition(fuse):
    labels = np.arange(6).reshape(2, 3).repeat(10, axis=0).repeat(10, axis=1)
    Path("masks.json").write_text(encode_coco(LabelMap.of(labels), "").decode(), "utf-8-sig")
    np.save("masks.npy", labels == np.arange(1, 6)[:, None, None])
    for files in ("masks.json --image-id 1", "masks.npy", "masks.json masks.npy"):
        (outcome,) = json.loads(fuse(f"{files} -o out --json").out)
        assert_array_equal(segfuse.read_labels(outcome["outputs"]["labels.png"]), labels)


def test_ids_that_png_cannot_hold_go_into_a_tiff(fuse):
    segfuse.write_labels("wide.tif", MAPS[0] - 1)
    assert fuse("wide.tif wide.tif -o out").status == 0
    assert_array_equal(segfuse.read_labels("out/wide.labels.tif"), MAPS[0] - 1)


def test_an_input_is_never_replaced(fuse):
    segfuse.write_labels("consensus.labels.png", MAPS[0])
    done = fuse("consensus.labels.png b.png c.png -o .")
    assert (done.status, "is one of the maps" in done.err) == (1, True)
    assert_array_equal(segfuse.read_labels("consensus.labels.png"), MAPS[0])


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("a.png -o out", 1, "a.png is the only map"),
        ("a.png b/deep/=two.tif -o out", 1, "a.png is 80x60 pixels but b/deep/=two.tif is 60x80"),
        ("a.png gone.png -o out", 1, "gone.png: cannot open"),
        ("a.png b.png -o out --max-pixels 9", 1, "past the limit"),
        ("a.png b.png -o out --alpha 0.5", 2, "unknown option 'alpha'"),
        ("a b.png -o out", 2, "only files, or only folders"),
        ("a -o out", 2, "two or more different folders"),
        ("a b -o a/out", 2, "a/out is within a"),
        ("a b -o out --weights 1,2,3", 2, "3 weights for 2 folders"),
    ],
)
def test_a_fault_is_named(fuse, line, status, message):
    done = fuse(line)
    assert (done.status, done.out) == (status, "")
    assert message in done.err


def test_a_result_that_was_corrected_by_hand_is_replaced_only_by_force(fuse):
    assert [fuse("a b c -o out").status for _ in range(2)] == [0, 0]
    for name, status in ("one.labels.png", 1), ("summary.csv", 2):
        Path("out", name).write_text("hours of work")
        assert fuse("a b c -o out").status == status
        assert Path("out", name).read_text() == "hours of work"
    assert fuse("a b c -o out --force").status == 0
    assert segfuse.read_labels("out/one.labels.png").shape == MAPS[0].shape


def test_a_rerun_fuses_only_what_has_changed(fuse):
    def redone(line):
        return ["done before" not in row for row in fuse(line).out.splitlines() if "->" in row]

    assert redone("a b c -o out") == [True, True]
    summary = Path("out/summary.csv").read_bytes()
    assert redone("a b c -o out") == [False, False]
    assert Path("out/summary.csv").read_bytes() == summary
    segfuse.write_labels("a/one.png", MAPS[1])
    assert sorted(redone("a b c -o out")) == [False, True]
    assert_array_equal(segfuse.read_labels("out/one.labels.png"), MAPS[1])
    assert redone("a b c -o out --keep-specks") == [True, True]


def test_a_result_of_version_0_1_is_still_known_as_the_commands_own(fuse):
    result, record = Path("out/consensus.labels.png"), Path("out/.segfuse/fused")
    segfuse.write_labels(result, 0 * MAPS[0])
    assert fuse("a.png b.png c.png -o out").status == 1
    record.mkdir(parents=True)
    (record / result.name).write_text(hashlib.sha256(result.read_bytes()).hexdigest())
    assert fuse("a.png b.png c.png -o out").status == 0
    assert_array_equal(segfuse.read_labels(result), segfuse.fuse(MAPS).labels)


def test_the_results_of_segment_in_an_annotators_folder_are_not_maps(fuse, capsys, monkeypatch):
    assert run_command(capsys, monkeypatch, "segment", "a/one.png", "-o", "a").status == 0
    assert Path("a/one.overlay.png").exists()
    done = fuse("a b c -o out --json")
    assert (done.status, len(json.loads(done.out))) == (0, 2)


def test_volumes_are_written_in_their_own_format(fuse):
    for folder, labels in zip("abc", VOLUMES, strict=True):
        nifti(Path(folder, "case.1.nii.gz"), labels)
    done = fuse("a/case.1.nii.gz b/case.1.nii.gz c/case.1.nii.gz -o out --criterion staple")
    assert "taken for classes" in done.out
    assert done.out.splitlines()[-4].split()[-2:] == ["sensitivity", "specificity"]
    assert fuse("a b c -o all --outputs all").status == 0
    assert_array_equal(
        segfuse.read_labels("all/case.1.labels.nii.gz"), segfuse.fuse(VOLUMES).labels
    )
    assert Path("out/case.1.labels.nii.gz").exists()
    assert Path("all/one.coco.json").exists() > Path("all/case.1.coco.json").exists()


def test_each_fusion_takes_the_image_of_its_name(fuse):
    Path("photos/deep").mkdir(parents=True)
    photo = (4 * MAPS[0]).astype(np.uint8)
    for name, pixels in ("one", photo), ("deep/=two", photo.T):
        Image.fromarray(pixels).save(f"photos/{name}.png")
    assert fuse("a b c -o out --image photos --outputs labels.npy,overlay.png").status == 0
    assert_array_equal(np.load("out/one.labels.npy"), segfuse.fuse(MAPS, image=photo).labels)
    assert "give their folder" in fuse("a b c -o out --image photos/one.png").err
