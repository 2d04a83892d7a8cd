"""The networks of `select`: their quality with the shipped weights, and their training."""

import subprocess
import sys
from contextlib import nullcontext
from statistics import fmean

import numpy as np
import pytest
from numpy.testing import assert_allclose

import segfuse
from benchmarks.selection import click_through, coco_photos, grabcut_photos, iou, tight_box
from segfuse.methods.selection import networks
from segfuse.methods.selection.features import SIDE, Cues, Features
from segfuse.methods.selection.outline import Grid
from segfuse.methods.selection.prompt import Box
from segfuse.methods.selection.scene import Scene
from segfuse.metrics.benchmark import find_samples
from tests.acceptance.test_learned_methods import deep, torch  # noqa: F401
from tests.backbones import in_floats
from tests.conftest import ROOT


# The limits lie just past what the shipped weights reach.
@pytest.mark.parametrize(
    ("method", "most_clicks", "least_iou"), [("hierarchy", 2.5, 0.86), ("deep", 1.8, 0.9)]
)
def test_clicks_and_scribbles_keep_their_quality(data, request, method, most_clicks, least_iou):
    if method == "deep":
        request.getfixturevalue("deep")
    clicks, ious = [], []
    with in_floats() if method == "deep" else nullcontext():
        for rgb, [(truth, counted, scribbles)] in grabcut_photos():
            select = segfuse.segment(rgb, method).select
            clicks.append(len(click_through(select, truth, counted)))
            ious.append(iou(select(scribbles=scribbles), truth, counted))
    assert fmean(clicks) <= most_clicks
    assert fmean(ious) >= least_iou


def test_boxes_keep_their_quality(data):
    ious = []
    for rgb, objects in coco_photos():
        select = segfuse.segment(rgb).select
        ious += [iou(select(box=tight_box(truth)), truth, counted) for truth, counted, _ in objects]
    assert fmean(ious) >= 0.75


def test_numpy_computes_the_networks_that_pytorch_fits(torch, deep):  # noqa: F811
    from training.selection.networks import Networks

    torch.manual_seed(0)
    twin, scene = Networks().requires_grad_(False), Scene(deep.selector.superpixels)
    weights = {name: array.astype(np.float32) for name, array in twin.arrays().items()}
    box = Box(12, 135, 257, 335)
    features = Features(scene, Cues(np.array([[110, 230]]), np.array([[220, 130]]), box))

    def batch(array):
        return torch.from_numpy(array)[None]

    attention = networks.attention_of(scene.relations(), weights)
    guess = networks.region_logits(features.of_prompt(), features.of_guess, attention, weights)
    *_, expected = twin.region_logits(
        batch(features.of_prompt()),
        lambda guesses: batch(features.of_guess(guesses[0].numpy())),
        batch(scene.relations()),
    )
    assert_allclose(guess, expected[0], atol=0.01)
    maps, leaves = features.of_grid(guess, box), Grid.over(box, SIDE, deep.selector.leaves).leaves
    expected = twin.grid_logits(batch(maps), batch(leaves).long())
    assert_allclose(networks.grid_logits(maps, leaves, weights), expected[0], atol=0.01)


def test_training_repeats_itself_and_writes_what_select_reads(data, deep, tmp_path):  # noqa: F811
    for sample in find_samples(data / "BSDS500", ["train"])[:2]:
        for folder, file in ("images", sample.image), ("groundTruth", sample.truth):
            (tmp_path / folder / "train").mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / "train" / file.name).symlink_to(file)
    folders = tmp_path / "images" / "train", tmp_path / "groundTruth" / "train"
    command = [sys.executable, "-m", "training.selection", "open", *folders, "--steps=3"]
    command += ["--pictures=5"]
    files = [tmp_path / "first.npz", tmp_path / "again.npz"]
    runs = [subprocess.Popen([*command, "--output", file], cwd=ROOT) for file in files]
    assert [run.wait() for run in runs] == [0, 0]

    first, again = (dict(np.load(file)) for file in files)
    np.testing.assert_equal(first, again)
    assert {n: a.shape for n, a in first.items()} == {
        n: a.shape for n, a in networks.shipped("open").items()
    }
