"""`hierarchy` and `deep` with the shipped weights and the real backbone."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse import methods
from segfuse.metrics.benchmark import Candidate, find_samples, score, summarise
from tests.files import scene
from tests.hierarchies import noisy, segment_by_model
from tests.unit.engine import naive


@pytest.fixture(scope="module")
def torch():
    if cure := methods.missing("deep"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(cure)
    import torch

    return torch


@pytest.fixture(scope="module")
def deep(torch, photo):
    """The example photo's result, if the model can be had."""
    try:
        return segfuse.segment(segfuse.read_image(photo), "deep", threads=1)
    except segfuse.ModelError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def figures(data, method, step, **options):
    records = []
    for sample in find_samples(data / "BSDS500", ["val"])[::step]:
        result = segfuse.segment(segfuse.read_image(sample.image), method, **options)
        records.append(score(Candidate.of_result(result, [0.2, 0.4, 0.5, 0.6]), sample.truths()))
    return summarise(records)


# The floors lie just under what the shipped weights reach on these images, at these four levels.
# A merge by mean edge strength, in place of the learned one, misses all four, for both methods.
def test_the_default_method_keeps_its_quality_on_val(data):
    found = figures(data, "hierarchy", 1)
    assert found.regions.pri.ods >= 0.836
    assert found.regions.voi.ods <= 1.31
    assert found.regions.covering.ods >= 0.664
    assert found.boundaries.f.ods >= 0.758
    assert found.default.covering >= found.regions.covering.ods - 0.01


def test_the_open_model_is_at_the_level_of_mcg_on_val(data):
    found = figures(data, "hierarchy", 1, model="open")
    assert found.regions.pri.ods >= 0.815
    assert found.regions.voi.ods <= 1.55
    assert found.default.covering >= 0.615


def test_deep_keeps_its_quality_and_is_better_still(data, deep):
    found = figures(data, "deep", 1)
    assert found.regions.pri.ods >= 0.857
    assert found.regions.voi.ods <= 1.15
    assert found.regions.covering.ods >= 0.704
    assert found.boundaries.f.ods >= 0.79


def test_views_improve_on_one(data):
    one, four = (figures(data, "hierarchy", 3, views=views) for views in (1, 4))
    assert four.regions.voi.ods < one.regions.voi.ods
    assert four.boundaries.f.ods > one.boundaries.f.ods


def test_the_views_of_deep_do_not_depend_on_threads(photo, deep):
    one, three = (segfuse.segment(photo, "deep", views=3, threads=n) for n in (1, 3))
    assert_array_equal(one.boundaries, three.boundaries)
    assert not np.array_equal(one.boundaries, deep.boundaries)


def test_threads_change_nothing_for_deep_and_it_leaves_those_of_pytorch_alone(torch, photo, deep):
    image, before = segfuse.read_image(photo), torch.get_num_threads()
    others = [segfuse.segment(image, "deep", threads=3)]
    assert torch.get_num_threads() == before
    with ThreadPoolExecutor(2) as callers:
        others += callers.map(lambda n: segfuse.segment(image, "deep", threads=n), [1, 2])
    for other in others:
        assert_array_equal(other.boundaries, deep.boundaries)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (33, 47), (600, 700)])
def test_deep_gives_the_exact_edge_of_two_crisp_colours(deep, shape):
    y, x = np.indices(shape)
    inside = x + y / 2 > 0.6 * shape[1]
    rgb = np.where(inside[..., None], [230, 200, 40], [20, 40, 120]).astype(np.uint8)
    assert_array_equal(segment_by_model(noisy(rgb), "deep").labels, naive.components(inside + 1))


def test_deep_loads_no_backbone_for_a_flat_picture(torch, tmp_path, monkeypatch):
    monkeypatch.setenv("SEGFUSE_DEEP_MODEL", str(tmp_path))  # empty, so any load fails
    square = np.pad(np.full((20, 20), 200, np.uint8), 10)
    assert_array_equal(segfuse.segment(square, "deep").labels, 1 + (square > 0))
    with pytest.raises(segfuse.ModelError, match="could not be loaded"):
        segfuse.segment(noisy(square), "deep")


def test_a_folder_serves_as_the_model(photo, deep, tmp_path, monkeypatch):
    from huggingface_hub import hf_hub_download

    (tmp_path / "model.safetensors").symlink_to(
        hf_hub_download("facebook/dinov2-small", "model.safetensors")
    )
    monkeypatch.setenv("SEGFUSE_DEEP_MODEL", str(tmp_path))
    assert_array_equal(segfuse.segment(segfuse.read_image(photo), "deep").labels, deep.labels)


def test_a_model_or_device_that_cannot_be_had_is_named(torch, tmp_path, monkeypatch):
    from safetensors.torch import save_file

    def refused(message):
        with pytest.raises(segfuse.ModelError, match=message):
            segfuse.segment(scene(), "deep")

    monkeypatch.setenv("SEGFUSE_DEEP_MODEL", str(tmp_path))
    refused("could not be loaded.*a folder with the model.safetensors")
    (tmp_path / "model.safetensors").write_text("cut short")
    refused("could not be loaded")
    save_file({"weight": torch.zeros(3)}, tmp_path / "model.safetensors")
    refused("another model")
    for device in ("cuda:99", "abacus"):
        monkeypatch.setenv("SEGFUSE_DEEP_DEVICE", device)
        refused(f"SEGFUSE_DEEP_DEVICE={device} cannot be used")


def test_without_the_extra_only_deep_is_refused(photo):
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "import segfuse\n"
        "image = segfuse.read_image(sys.argv[1])\n"
        "print(segfuse.segment(image, regions=12).region_count)\n"
        "segfuse.segment(image, 'deep')"
    )
    run = subprocess.run([sys.executable, "-c", script, photo], capture_output=True, text=True)
    assert run.stdout == "12\n"
    assert "ModelError: the method deep needs the extra segfuse[deep]" in run.stderr
