"""`segfuse segment`, as a user types it."""

import json
import logging
import os
import pty
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import segfuse
from segfuse.errors import ModelError
from segfuse.io import ReadOptions, write_atomically
from segfuse.methods import METHOD_OPTIONS
from segfuse.outputs import SEGMENTATION_OUTPUTS
from segfuse_cli.batch import manifest
from segfuse_cli.segmenting import local
from tests.command import run_command
from tests.files import npy, saved, scene, tiff

COMMAND = Path(sys.executable).with_name("segfuse")
WIDE, TALL = scene(40, 56), scene(56, 40)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def segment(capsys, monkeypatch):
    return partial(run_command, capsys, monkeypatch, "segment")


@pytest.fixture
def statuses(segment):
    def command(*arguments):
        return [entry["status"] for entry in json.loads(segment(*arguments, "--json").out)]

    return command


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else saved(content, "PNG"))


def files_in(folder):
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(path) for path in paths if ".segfuse" not in path.parts)


def shape_of(name):
    return segfuse.read_labels(name).shape


def test_it_writes_the_labels_that_the_library_gives_and_an_overlay(segment, photo):
    answer = segment(str(photo), "-o", "out", "--method", "fmbfm", "--alpha", "0.7", "--seed", "3")
    expected = segfuse.segment(segfuse.read_image(photo), "fmbfm", alpha=0.7, seed=3)
    assert answer.status == 0
    assert f"-> out/coffee.labels.png and 1 more ({expected.region_count} regions" in answer.out
    assert files_in("out") == ["coffee.labels.png", "coffee.overlay.png"]
    np.testing.assert_array_equal(segfuse.read_labels("out/coffee.labels.png"), expected.labels)


def test_regions_and_level_cut_the_hierarchy(segment):
    put("a.png", WIDE)
    whole = segfuse.segment(WIDE)
    for name, value in (("regions", 5), ("level", 0.02)):
        assert segment("a.png", "-o", "out", f"--{name}", str(value)).status == 0
        labels = segfuse.read_labels("out/a.labels.png")
        np.testing.assert_array_equal(labels, whole.cut(**{name: value}))


def test_it_writes_the_outputs_that_are_asked_for(segment):
    put("a.png", WIDE)
    segment("a.png", "-o", "some", "--outputs", "coco.json, labels.npy")
    segment("a.png", "-o", "all", "--outputs", "all")
    segment("a.png", "-o", "flat", "--outputs", "all", "--method", "fastcon")
    assert files_in("some") == ["a.coco.json", "a.labels.npy"]
    assert files_in("all") == sorted(f"a.{name}" for name in SEGMENTATION_OUTPUTS)
    assert set(files_in("all")) - set(files_in("flat")) == {"a.hierarchy.json"}
    assert json.loads(Path("all/a.coco.json").read_text())["images"][0]["file_name"] == "a.png"


def test_subfolders_are_mirrored_and_other_files_left_alone(segment):
    for name in ("in/a.png", "in/deep/er/a.PNG", "in/.hidden/a.png", "in/._a.png", "more/a.png"):
        put(name, WIDE)
    put("in/notes.txt", b"text")
    Path("in/deep/loop").symlink_to("..")
    assert segment("in", "in/a.png", "-o", "one", "--outputs", "labels.png").status == 0
    assert files_in("one") == ["a.labels.png", "deep/er/a.labels.png"]
    segment("in/deep/er", "more", "-o", "two", "--outputs", "labels.png")
    assert files_in("two") == ["er/a.labels.png", "more/a.labels.png"]


def test_inputs_with_one_stem_keep_their_own_results(statuses):
    inputs = ["w/A.tif", "x/a.png", "y/a.png", "p/z/a.png", "q/z/a.png"]
    for height, name in enumerate(inputs, 10):
        put(name, scene(height, 30))
    assert statuses(*inputs, "-o", "out") == ["done"] * 5
    assert statuses(*reversed(inputs), "-o", "out") == ["skipped"] * 5
    assert [shape_of(f"out/{stem}.labels.png")[0] for stem in ("A.tif", "x-a", "y-a")] == [
        10,
        11,
        12,
    ]
    assert {shape_of(file)[0] for file in Path("out").glob("a-*.labels.png")} == {13, 14}


def test_a_later_run_does_not_replace_another_inputs_results(segment):
    put("x/a.png", WIDE)
    put("y/a.png", TALL)
    segment("x/a.png", "-o", "out")
    segment("y/a.png", "-o", "out")
    assert (shape_of("out/a.labels.png"), shape_of("out/a.png.labels.png")) == ((40, 56), (56, 40))


def test_results_never_replace_an_input_or_become_one(statuses):
    put("a.png", WIDE)
    put("a.labels.png", TALL)
    assert statuses(".", "-o", ".") == ["done"] * 2
    assert statuses(".", "-o", ".") == ["skipped"] * 2
    assert statuses(".", "-o", "out") == ["done"] * 2
    np.testing.assert_array_equal(segfuse.read_image("a.labels.png"), TALL)


def test_a_rerun_does_only_what_has_changed(statuses):
    put("in/a.png", WIDE)
    put("in/b.png", WIDE)
    command = ("in", "-o", "out")
    assert statuses(*command) == ["done", "done"]
    assert statuses(*command, "--seed", "0", "--threads", "1") == ["skipped", "skipped"]
    put("in/b.png", TALL)
    assert statuses(*command) == ["skipped", "done"]
    assert shape_of("out/b.labels.png") == (56, 40)
    Path("out/a.overlay.png").unlink()
    assert statuses(*command) == ["done", "skipped"]
    assert statuses(*command, "--outputs", "regions.csv") == ["done", "done"]
    Path("in").rename("moved")
    assert statuses("moved", "-o", "out") == ["skipped", "skipped"]
    assert statuses("moved", "-o", "out", "--force") == ["done", "done"]
    assert statuses("moved", "-o", "out", "--seed", "1") == ["done", "done"]


def test_a_run_that_stops_between_two_files_is_not_taken_for_done(statuses, monkeypatch):
    def full_after_labels(path, content):
        if "overlay" in path.name:
            raise OSError("No space left on device")
        write_atomically(path, content)

    put("a.png", WIDE)
    statuses("a.png", "-o", "out")
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "write_atomically", full_after_labels)
        assert statuses("a.png", "-o", "out", "--seed", "1") == ["failed"]
    assert statuses("a.png", "-o", "out") == ["done"]


def test_bad_inputs_are_named_and_the_rest_finish(segment):
    put("in/cut.png", saved(WIDE, "PNG")[:200])
    put("in/good.png", WIDE)
    Path("in/loop.png").symlink_to("loop.png")
    Path("empty").mkdir()
    answer = segment("in", "missing.jpg", "empty", "-o", "out")
    assert answer.status == 1
    for cause in (
        "in/cut.png: the file is damaged",
        "missing.jpg: cannot open",
        "empty: the folder",
    ):
        assert f"error: {cause}" in answer.err
    assert answer.out.endswith("1 done, 0 skipped, 4 failed\n")
    assert files_in("out") == ["in/good.labels.png", "in/good.overlay.png"]


def test_json_describes_each_input_in_order(segment):
    put("a.png", WIDE)
    done, failed = json.loads(segment("a.png", "b.png", "-o", "out", "--json").out)
    assert done["outputs"] == {"labels.png": "out/a.labels.png", "overlay.png": "out/a.overlay.png"}
    assert done["regions"] == segfuse.read_labels("out/a.labels.png").max()
    assert (failed["input"], failed["status"], failed["outputs"]) == ("b.png", "failed", {})
    assert "No such file" in failed["error"]


@pytest.mark.parametrize("stem", ["测试 1", "[bold]x", "two\nlines\x1b[2J", "\udcff", "n" * 250])
def test_any_name_works_and_stays_one_line_of_text(segment, statuses, stem):
    put(f"{stem}.JPG", WIDE)
    answer = segment(f"{stem}.JPG", "-o", "out", "--outputs", "all")
    assert answer.status == 0
    assert answer.out[:-1].isprintable()
    assert not stem.isprintable() or stem in answer.out
    assert shape_of(f"out/{stem[:220]}.labels.png") == (40, 56)
    assert statuses(f"{stem}.JPG", "-o", "out") == ["skipped"]


def test_pages_bands_and_limits_are_settled_by_flags(segment, monkeypatch):
    put("pages.tif", tiff(np.stack([WIDE, WIDE])))
    put("bands.npy", npy(np.dstack([WIDE, WIDE])))
    assert "option page" in segment("pages.tif", "-o", "out").err
    assert segment("pages.tif", "-o", "out", "--page", "1").status == 0
    assert segment("bands.npy", "-o", "out", "--bands", "3,4,5").status == 0
    assert "limit of 1,000 bytes" in segment("bands.npy", "-o", "out", "--max-bytes", "1KB").err
    monkeypatch.setenv("SEGFUSE_MAX_PIXELS", "100")
    assert "limit of 100 pixels" in segment("pages.tif", "-o", "out", "--page", "0").err


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("--seed -1", "seed='-1'"),
        ("--method fmbfm --alpha high", "alpha='high'"),
        ("--method magic", "unknown method 'magic'"),
        ("--outputs labels.jpg", "unknown output 'labels.jpg'"),
        ("--alpha 0.9", "no option of hierarchy: leave it out, or use --method fmbfm"),
        ("--regions 3 --level 0.5", "give only one"),
        ("--method nmf --outputs hierarchy.json", "use --method hierarchy"),
        ("--bands 1,x", "valid integer"),
        ("--threads 0", "--threads"),
        ("--colours 3", "--colours"),
    ],
)
def test_wrong_usage_exits_with_2_and_does_nothing(segment, wrong, message):
    put("a.png", WIDE)
    answer = segment("a.png", "-o", "out", *wrong.split())
    assert answer.status == 2
    assert message in answer.err
    assert not Path("out").exists()


def test_a_missing_extra_is_said_once_and_nothing_is_written(segment, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    answer = segment("a.png", "b.png", "-o", "out", "--method", "deep")
    assert (answer.status, answer.err.count("pip install '.[deep]'")) == (1, 1)
    assert not Path("out").exists()


def test_a_model_that_cannot_be_had_is_tried_and_said_once(segment, monkeypatch):
    def offline(*arguments, **options):
        attempts.append(arguments)
        raise ModelError("cannot download the model")

    attempts = []
    for name in "abc":
        put(f"in/{name}.png", WIDE)
    monkeypatch.setattr(local, "segment", offline)
    answer = segment("in", "-o", "out", "--threads", "1")
    assert (answer.status, answer.err, len(attempts)) == (
        1,
        "error: cannot download the model\n",
        1,
    )
    assert answer.out == "0 done, 0 skipped, 3 failed\n"


def test_the_engines_notice_goes_to_stderr(segment, monkeypatch):
    def compiling(*arguments, **options):
        logging.getLogger("segfuse").info("Compiling kernels")
        return segfuse.segment(*arguments, **options)

    put("a.png", WIDE)
    monkeypatch.setattr(local, "segment", compiling)
    assert "Compiling kernels\n" in segment("a.png", "-o", "out").err


def test_help_gives_every_option_with_its_default_and_loads_no_numba():
    answer = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "segment", "--help"],
        env=os.environ | {"COLUMNS": "400"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "segfuse.outputs.table" in answer.stderr
    assert " numba" not in answer.stderr  # the extra cuda has a hook, _numba_cuda_redirector
    for declared in (*METHOD_OPTIONS.values(), ReadOptions):
        for name in declared.__annotations__:
            flag = f"│ --{name.replace('_', '-')} "
            (line,) = (line for line in answer.stdout.splitlines() if line.startswith(flag))
            assert "[default: " in line
    for default in ("0.86]", "0.5]", "automatic]", "512 for hierarchy", "hierarchy]"):
        assert f"[default: {default}" in answer.stdout


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    subprocess.run(
        [COMMAND, "segment", "a.png", "b.png", "-o", "out"],
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "Segmenting" in shown
    assert "2/2" in shown
    assert "error: a.png: cannot open" in shown


def test_a_mask_of_the_users_own_is_replaced_only_by_force(segment):
    put("own/cat.png", saved(WIDE, "PNG"))
    for folder in ("own", "forced"):
        put(f"{folder}/cat.labels.png", b"hours of work")

    segment("own/cat.png", "-o", "own")
    assert Path("own/cat.labels.png").read_bytes() == b"hours of work"
    assert segfuse.read_labels("own/cat.png.labels.png").shape == WIDE.shape[:2]
    segment("own/cat.png", "-o", "forced", "--force")
    assert segfuse.read_labels("forced/cat.labels.png").shape == WIDE.shape[:2]


@pytest.mark.parametrize(
    ("file", "rerun"),
    [("cat.labels.png", "--seed 1"), ("cat.regions.csv", "--outputs regions.csv")],
    ids=["corrected", "added"],
)
def test_work_on_a_result_or_beside_it_survives_a_rerun(segment, statuses, file, rerun):
    put("cat.png", WIDE)
    command = ("cat.png", "-o", "out")
    segment(*command)
    put(f"out/{file}", b"hours of work")
    assert statuses(*command) == ["skipped"]

    refused = segment(*command, *rerun.split())
    assert refused.status == 1
    assert f"out/{file} is not as a run wrote it" in refused.err
    assert Path("out", file).read_bytes() == b"hours of work"
    assert statuses(*command, *rerun.split(), "--force") == ["done"]
    assert Path("out", file).read_bytes() != b"hours of work"
    assert statuses(*command, "--seed", "2", "--outputs", "all") == ["done"]
