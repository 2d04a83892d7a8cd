"""`segfuse evaluate` and `segfuse benchmark`, on a small data set laid out as Berkeley's."""

import csv
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import ANY

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import segfuse
from segfuse.metrics.boundaries import boundary_of
from segfuse_cli.benchmark.sources import MethodSource
from segfuse_cli.console import SCORE_TITLES
from segfuse_cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")

SPLITS = {"train": ["1"], "val": ["2", "3", "=4$_$"]}
COLOURS = np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200], [220, 220, 30]], np.uint8)


def regions(name):
    y, x = np.indices((48, 64))
    return (2 * (y > 20) + (x > 16 + 4 * (ord(name[0]) % 8))).astype(np.uint8)


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


@pytest.fixture(autouse=True)
def data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, names in SPLITS.items():
        folder = Path("bsds/data/groundTruth", split)
        folder.mkdir(parents=True)
        for name in names:
            save(f"bsds/data/images/{split}/{name}.jpg", COLOURS[regions(name)])
            save(f"maps/{name}.png", regions(name))
            annotators = [{"Segmentation": regions(name)}, {"Segmentation": regions(name) // 2}]
            savemat(folder / f"{name}.mat", {"groundTruth": np.array(annotators, object)})


@pytest.fixture
def command(monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["segfuse", *line.split()])
        try:
            main()
            status = 0
        except SystemExit as stop:
            status = stop.code or 0
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


def test_evaluate_gives_the_scores_of_the_library(command):
    line = "evaluate maps/1.png --truth bsds/data/groundTruth/val/2.mat maps/3.png"
    truths = [regions("2"), regions("2") // 2, regions("3")]
    expected = segfuse.evaluate(regions("1"), truths, kind="regions")
    assert json.loads(command(f"{line} --json").out) == expected.to_dict() | {"reason": ANY}
    assert command(line).out.split()[:2] == ["PRI", f"{expected.pri:.4f}"]


def test_evaluate_shows_swapped_classes_unasked(command):
    save("swapped.png", np.uint8([0, 1, 3, 2])[regions("1")])
    rows = [
        line.split() for line in command("evaluate swapped.png --truth maps/1.png").out.split("\n")
    ]
    assert rows[0][:4] == ["Class", "Dice", "IoU", "HD95"]
    assert [row[1] for row in rows[1:5]] == ["1.0000", "1.0000", "0.0000", "0.0000"]
    assert rows[5][:4] == ["Mean", "without", "0", "0.3333"]
    assert ["2", "0", "0", "0", str(np.sum(regions("1") == 2))] in rows
    assert ["Scored", "as", "classes,"] in [row[:3] for row in rows]


@pytest.mark.parametrize("kind", ["classes", "instances", "regions"])
def test_evaluate_takes_volumes_and_every_option(command, kind):
    labels, truth = (np.stack([regions(name)] * 3) for name in "12")
    truth[0, :9] = 255
    np.save("a.npy", labels), np.save("b.npy", truth)
    options = {"kind": kind, "void": 255, "tolerance": 3, "iou_threshold": 0.9}
    expected = segfuse.evaluate(labels, truth, spacing=(2.5, 1, 0.5), **options)
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    line = f"evaluate a.npy --truth b.npy --spacing 2.5,1,0.5 {flags}"
    assert json.loads(command(f"{line} --json").out) == expected.to_dict()
    shown = command(line).out
    assert f"{expected.hd95 or expected.pq or expected.voi:.4f}" in shown
    assert "6.25% of the pixels are void" in shown
    assert ("PRI" in shown, "Boundary" in shown) == (kind == "regions", False)


def test_evaluate_calls_a_bad_option_wrong_usage(command):
    run = command("evaluate maps/1.png --truth maps/2.png --spacing 1,0")
    assert (run.status, "spacing='0'" in run.err) == (2, True)


def test_evaluate_gives_null_where_a_score_has_no_value(command):
    save("flat.png", regions("1") * 0)
    scores = json.loads(command("evaluate flat.png --truth maps/1.png --json").out)
    assert (scores["boundary_precision"], scores["boundary_f"]) == (None, 0)


def test_evaluate_names_both_files_and_sizes(command):
    save("turned.png", regions("1").T)
    run = command("evaluate maps/1.png --truth maps/2.png turned.png")
    assert run.status == 1
    assert "maps/1.png is 64x48 pixels but turned.png is 48x64" in run.err


def test_a_method_gets_a_whole_report(command):
    run = command("benchmark bsds --split train,val --method fmbfm --alpha 0.8 --thresholds 3")
    assert run.status == 0
    assert "fmbfm on train + val, 4 images" in run.out

    folder = Path("segfuse-benchmark/fmbfm-train-val")
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["options"]["alpha"], summary["thresholds"]) == (0.8, [0.25, 0.5, 0.75])
    rows = list(csv.DictReader((folder / "images.csv").read_text().splitlines()))
    assert [row["image"] for row in rows] == ["1", "2", "3", "'=4$_$"]
    mean = np.mean([float(row["pri"]) for row in rows])
    assert summary["default"]["pri"] == pytest.approx(mean, abs=1e-6)

    result = segfuse.segment(segfuse.read_image("bsds/data/images/val/2.jpg"), "fmbfm", alpha=0.8)
    scores = segfuse.evaluate(result.labels, [regions("2"), regions("2") // 2])
    for name in SCORE_TITLES:
        assert float(rows[1][name]) == pytest.approx(getattr(scores, name), abs=1e-6)
    for name in ("precision-recall.png", "contact-sheet.png"):
        assert np.asarray(Image.open(folder / name)).std() > 10


def test_an_interrupted_run_resumes(command, monkeypatch):
    line = "benchmark bsds --split val --method fmbfm --threads 1 --json"
    candidate = MethodSource.candidate

    def interrupt_at_the_last(self, sample, thresholds):
        if sample.name == SPLITS["val"][-1]:
            raise KeyboardInterrupt
        return candidate(self, sample, thresholds)

    with monkeypatch.context() as patch:
        patch.setattr(MethodSource, "candidate", interrupt_at_the_last)
        assert command(line).status == 130
    resumed, afresh = command(line), command(f"{line} --force")
    assert "2 images scored before" in resumed.err
    assert "scored before" not in afresh.err + command(f"{line} --seed 1 --limit 1").err
    for figures in ("default", "boundaries"):
        assert json.loads(resumed.out)[figures] == json.loads(afresh.out)[figures]


def test_a_bad_result_is_named_and_only_it_is_scored_again(command):
    line = "benchmark bsds --split val --results maps --kind labels -o out --json"
    save("maps/3.png", regions("3").T)
    failed = command(line)
    assert failed.status == 1
    assert "maps/3.png: the result is 48x64 pixels but its ground truth is 64x48" in failed.err
    assert not Path("out/summary.json").exists()

    save("maps/3.png", regions("3"))
    save("maps/2.png", regions("2") * 7)
    mended = command(line)
    assert "1 image scored before" in mended.err
    assert json.loads(mended.out)["default"]["boundary_f"] == 1


@pytest.mark.parametrize("full", [np.uint8(255), np.uint16(65535)])
def test_boundary_pictures_of_either_depth(command, full):
    save("edges/train/1.boundaries.png", boundary_of(regions("1")) * (full // 2))
    save("edges/train/1.labels.png", regions("1") * 0)
    run = command("benchmark bsds --split train --results edges --kind boundaries --json")
    assert json.loads(run.out)["boundaries"]["f"]["curve"] == [1] * 49 + [0] * 50


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("maps", 2, "no groundTruth folder"),
        ("bsds --split other", 2, "name a split, of train, val"),
        ("bsds --split val --results maps", 2, "--kind labels or --kind boundaries"),
        ("bsds --split val --results bsds", 2, "no result for 2"),
        ("bsds --split val --results maps --alpha 1", 2, "runs no method"),
        ("bsds --split val --method fmbfm --alpha 2", 2, "alpha"),
        ("bsds --split val --results bsds/data/images --kind boundaries", 1, "in colour"),
    ],
)
def test_benchmark_explains_what_is_wrong(command, arguments, status, message):
    run = command(f"benchmark {arguments}")
    assert run.status == status
    assert message in run.err


def test_benchmark_says_once_that_a_method_lacks_its_extra(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    answer = command("benchmark bsds --split val --method deep")
    assert (answer.status, answer.err.count("pip install '.[deep]'")) == (1, 1)
