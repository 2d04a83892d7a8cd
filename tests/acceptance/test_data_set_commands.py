"""`segfuse fuse` and `segfuse evaluate` on annotation tools' exports, as a user types them."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import segfuse
from segfuse.data_sets import plan
from segfuse_cli.fusing import data_sets
from tests.command import run_command
from tests.data_sets import as_file, box, document, scenes

RATERS = "r0.json r1.json r2.json"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(RATERS.split()):
        Path(name).write_bytes(as_file(document(scenes(0, 12, noise_seed=number))))
    return lambda line: run_command(capsys, monkeypatch, *line.split())


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if ".segfuse" not in path.parts)
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()
    }


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_files_give_what_the_library_gives(run):
    done = run(f"fuse {RATERS} -o out --weights 2,1,1 --no-reliability")
    assert (done.status, "Krippendorff" in done.out) == (0, True)
    expected = segfuse.fuse_data_sets(RATERS.split(), weights=[2, 1, 1], reliability=False)
    assert files_in("out") == expected.files()
    shares = [float(row["disagreement"]) for row in rows_of("out/summary.csv")]
    assert shares == sorted(shares, reverse=True) != sorted(shares)
    assert [row["weight"] for row in rows_of("out/raters.csv")] == ["2.0", "1.0", "1.0"]


@pytest.mark.parametrize("format", ["labelme", "yolo", "cvat", "label-studio"])
def test_a_result_can_be_fused_and_scored_again_in_its_format(run, format):
    for name in ("r0", "r1"):
        assert run(f"fuse {name}.json {name}.json -o {name} --format {format}").status == 0
    (summary,) = json.loads(run("fuse r0 r1 -o out --json").out)
    assert (summary["format"], summary["image_count"], summary["errors"]) == (format, 12, {})
    assert json.loads(run("evaluate r0 --truth r0.json --json").out)["pq"] > 0.97
    assert "within" in run("fuse r0 r1 -o r0/out").err


def test_a_rerun_skips_what_is_done_and_replaces_nobody_s_work(run):
    run(f"fuse {RATERS} -o out")
    assert "done before" in run(f"fuse {RATERS} -o out").out
    assert "done before" not in run(f"fuse {RATERS} -o out --quorum 3").out
    run(f"fuse {RATERS} -o out --format cvat")
    assert {"consensus.coco.json", "consensus.cvat.xml"} < files_in("out").keys()
    Path("out/consensus.coco.json").write_bytes(mine := Path("r0.json").read_bytes())
    assert "--force" in run(f"fuse {RATERS} -o out").err
    assert "among the inputs" in run("fuse r1.json out/consensus.coco.json -o out --force").err
    assert Path("out/consensus.coco.json").read_bytes() == mine
    assert run(f"fuse {RATERS} -o out --force").status == 0


def test_a_rerun_notices_the_files_around_an_input(run):
    for name in ("r0", "r1"):
        run(f"fuse {name}.json {name}.json -o {name}/labels --format yolo")
        Path(name, "labels/data.yaml").rename(Path(name, "data.yaml"))
    run("fuse r0/labels r1/labels -o out")
    assert "done before" in run("fuse r0/labels r1/labels -o out").out
    Path("r0/data.yaml").write_text("names: [cat, dog, cow]")
    run("fuse r0/labels r1/labels -o out")
    assert "cow" in Path("out/data.yaml").read_text()


def test_yolos_rows_may_be_as_numpy_saves_them(run):
    for name in "ab":
        Path(name).mkdir()
        np.savetxt(f"{name}/1.txt", [[0, 0.5, 0.5, 0.2, 0.2]])
    assert json.loads(run("fuse a b -o out --json").out)[0]["format"] == "yolo"


def test_a_stopped_run_goes_on_and_processes_change_nothing(run, monkeypatch):
    monkeypatch.setattr(plan, "CHUNK_IMAGES", 1)
    assert run(f"fuse {RATERS} -o whole --threads 2").status == 0
    fused, encode = [], data_sets._encoded_fusion

    def fuse_until_stopped(chunk):
        fused.append(chunk.images[0][0])
        if len(fused) == 5:
            raise OSError("stopped")
        return encode(chunk)

    monkeypatch.setattr(data_sets, "_encoded_fusion", fuse_until_stopped)
    assert [run(f"fuse {RATERS} -o out --threads 1").status for _ in range(2)] == [1, 0]
    assert len(fused) == 12 + 1
    assert files_in("out") == files_in("whole")
    assert not Path("out/.segfuse/data-sets/chunks").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_stopped_command(run, stop):
    for number in (0, 1):
        images = {f"{n}.jpg": [box(9, 9, 20 + 9 * number, 20)] * 5 for n in range(1500)}
        Path(f"r{number}.json").write_bytes(as_file(document(images)))
    command = [sys.executable, "-m", "segfuse_cli", "fuse", "r0.json", "r1.json", "-o", "out"]
    with subprocess.Popen([*command, "--threads", "2"], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(Path("out").glob(".segfuse/*/chunks/*/0.json")):
            time.sleep(0.01)
        process.send_signal(stop)
        _, errors = process.communicate(timeout=60)  # which waits for all who hold the pipe
    assert process.returncode != 0
    assert b"Traceback" not in errors


def test_a_bad_image_and_shapes_with_no_area_are_named(run):
    images = {"=good.jpg": [box(9, 9, 20, 20)], "bad.jpg": [box(9, 9, 20, 20)]}
    Path("a.json").write_bytes(as_file(document(images | {"own.jpg": []})))
    images["=good.jpg"].append({"name": "cat", "keypoints": [1, 1, 2]})
    resized = document(images)
    resized["images"][1]["width"] = 80
    Path("b.json").write_bytes(as_file(resized))
    done = run("fuse a.json b.json -o out")
    assert done.status == 1
    assert "error: bad.jpg: it is 160 x 120 pixels in a" in done.err
    assert "keypoints (1)" in done.err
    assert [row["image"] for row in rows_of("out/summary.csv")] == [
        "bad.jpg",
        "'=good.jpg",
        "own.jpg",
    ]
    assert "only one rater had them: 1 image" in done.out
    fused = json.loads(Path("out/consensus.coco.json").read_text())
    assert [each["file_name"] for each in fused["images"]] == ["=good.jpg", "own.jpg"]
    scored = run("evaluate a.json --truth b.json")
    assert (scored.status, "bad.jpg" in scored.err, "Scored 1 image" in scored.out) == (
        1,
        True,
        True,
    )


def test_a_broken_file_in_a_folder_fails_only_its_image(run):
    for name in ("r0", "r1"):
        run(f"fuse {name}.json {name}.json -o {name} --format labelme")
    run("fuse r0 r1 -o out")
    Path("r1/3.json").write_text("{")
    done = run("fuse r0 r1 -o out")
    assert (done.status, "3.json: not JSON" in done.err) == (1, True)
    assert (Path("out/3.json").exists(), Path("out/4.json").exists()) == (False, True)


def test_one_image_s_masks_still_become_a_label_map(run):
    assert run(f"fuse {RATERS} -o out --image-id 1").status == 0
    assert "consensus.labels.png" in files_in("out")
    Path("one.json").write_bytes(as_file(document({"a.jpg": [box(9, 9, 20, 20)]})))
    assert "pri" in json.loads(run("evaluate out/consensus.labels.png --truth one.json --json").out)


@pytest.mark.parametrize("flags", ["--void 0", "--criterion voi", "--image-id 1 --min-score 1"])
def test_a_flag_for_the_other_kind_of_input_is_wrong_usage(run, flags):
    done = run(f"fuse {RATERS} -o out {flags}")
    assert (done.status, ", and these are " in done.err) == (2, True)


def test_the_scores_come_as_a_table_by_class_or_as_json(run):
    scores = segfuse.evaluate_data_set("r1.json", "r0.json")
    assert json.loads(run("evaluate r1.json --truth r0.json --json").out) == scores.to_dict()
    rows = [line.split() for line in run("evaluate r1.json --truth r0.json").out.splitlines()]
    assert [row[0] for row in rows[:5]] == ["Class", *scores.classes, "All"]
    assert rows[4][1] == f"{scores.ap:.4f}"
