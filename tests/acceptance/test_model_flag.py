"""`--model`, in each command that runs fitted weights."""

import json
from pathlib import Path

import pytest

import segfuse
from segfuse.methods import DEFAULT_MODEL, load_model
from segfuse_cli.segmenting import local
from tests.cluster import photo_of_width
from tests.command import run_command
from tests.files import ground_truth
from tests.models import rough_masks, write_model

COMMANDS = {
    "segment": ("segment images/val", "a.labels.png"),
    "select": ("select images/val --include 60,40", "a.mask.png"),
    "refine": ("refine images/val/a.jpg 1.png", "1.refined.png"),
    "fuse": ("fuse 0.png 1.png 2.png --image images/val/a.jpg", "consensus.labels.png"),
    "benchmark": ("benchmark . --split val --thresholds 2", "images.csv"),
}


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    masks = rough_masks((80, 120))
    for number, mask in enumerate(masks):
        segfuse.write_labels(f"{number}.png", mask)
    for folder in ("images/val", "groundTruth/val"):
        Path(folder).mkdir(parents=True)
    for name in "ab":
        Path(f"images/val/{name}.jpg").write_bytes(photo_of_width(120))
        Path(f"groundTruth/val/{name}.mat").write_bytes(ground_truth([masks[0] + 1]))
    return lambda line: run_command(capsys, monkeypatch, *line.split(), "-o", "out")


@pytest.mark.parametrize(("line", "output"), COMMANDS.values(), ids=list(COMMANDS))
def test_a_rerun_works_again_only_once_the_model_has_changed(run, line, output):
    results = []
    for blind, is_kept in [(False, False), (False, True), (True, False)]:
        if not is_kept:
            write_model(Path("mine.npz"), blind=blind)
        ran = run(f"{line} --model mine.npz")
        assert ran.status == 0, ran.err
        assert (" before" in ran.out + ran.err) == is_kept
        results.append(Path("out", output).read_bytes())
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("line", [line for line, _ in COMMANDS.values()], ids=list(COMMANDS))
def test_a_wrong_model_is_said_once_before_any_work(run, line):
    Path("cut.npz").write_bytes(write_model(Path("mine.npz")).read_bytes()[:-99])
    faults = {"berkley": "unknown model 'berkley'", "cut.npz": "cut.npz: the file is damaged"}
    if not line.startswith("fuse"):
        faults["mine.npz --method deep"] = "not fitted for deep"
    for model, message in faults.items():
        ran = run(f"{line} --model {model}")
        assert (ran.status, ran.out, ran.err.count("error:")) == (2, "", 1)
        assert message in ran.err
    assert not Path("out").exists()


def test_a_batch_keeps_the_model_that_it_began_with(run, monkeypatch):
    def segment_then_replace(*arguments, **options):
        result = segfuse.segment(*arguments, **options)
        write_model(Path("mine.npz"), 0.9)
        return result

    write_model(Path("mine.npz"), 0.1)
    monkeypatch.setattr(local, "segment", segment_then_replace)
    assert run("segment images/val --model mine.npz --threads 1").status == 0
    assert Path("out/a.labels.png").read_bytes() == Path("out/b.labels.png").read_bytes()


def test_a_benchmark_records_its_model(run):
    summary = json.loads(run(f"{COMMANDS['benchmark'][0]} --limit 1 --json").out)
    assert summary["options"]["model"] == DEFAULT_MODEL
    assert summary["model_digest"] == load_model(DEFAULT_MODEL).digest


def test_a_fusion_refuses_a_model_that_it_would_not_use(run):
    ran = run(f"fuse 0.png 1.png --model {DEFAULT_MODEL}")
    assert (ran.status, "give both, or neither" in ran.err) == (2, True)
    for image in (None, segfuse.segment("images/val/a.jpg")):
        with pytest.raises(segfuse.InputError, match="model is for segmenting image"):
            segfuse.fuse(["0.png", "1.png"], image=image, model=DEFAULT_MODEL)
