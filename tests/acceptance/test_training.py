"""Training, from a folder to a model that `segment` uses."""

import os
import sys

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from segfuse.methods import load_model
from segfuse.methods.nn.convolution import floating_point
from segfuse.methods.nn.edge_network import network_input, predict_edges
from segfuse.methods.nn.layers import layers_of
from tests.acceptance.test_learned_methods import deep, torch  # noqa: F401
from tests.command import run_command

pytestmark = pytest.mark.usefixtures("torch")


def discs(seed):
    """Faint discs under bold stripes, which a model of photos takes for the regions."""
    random, labels = np.random.default_rng(seed), np.zeros((200, 200), np.uint16)
    for n, (y, x) in enumerate(np.ndindex(4, 4), 1):
        centre = (np.array([x, y]) * 48 + random.integers(22, 34, 2)).tolist()
        cv2.circle(labels, centre, int(random.integers(10, 17)), 1000 * n, -1)
    stripes = np.repeat(random.integers(0, 140, 40), 5)[:, None, None]
    image = stripes + (labels > 0)[..., None] * [30, 0, 0] + random.integers(0, 30, (200, 200, 3))
    return image.astype(np.uint8), labels


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discs")
    (folder / "images").mkdir()
    for n in range(5):
        image, labels = discs(n)
        cv2.imwrite(str(folder / "images" / f"{n}.png"), image[..., ::-1])
        segfuse.write_labels(folder / "labels" / f"{n}.png", labels)
    return folder


def test_the_command_learns_what_the_labels_show(folder, tmp_path, capsys, monkeypatch):
    model = tmp_path / "my model.npz"
    command = "train", str(folder), "-o", str(model), "--steps", "40", "--batch", "3"
    ran = run_command(capsys, monkeypatch, *command)
    assert ran.status == 0, ran.err
    assert "Fitted on 5 images in 40 steps. The scores are of 1 image," in ran.out
    assert f"--model '{model}'" in ran.out
    assert sorted(os.listdir(tmp_path)) == ["my model.comparison.png", "my model.npz"]  # noqa: PTH208

    image, truth = discs(99)
    before, after = (
        segfuse.evaluate(segfuse.segment(image, model=each).labels, truth, kind="regions").covering
        for each in ("open", model)
    )
    assert after > max(0.9, before + 0.1)
    card = load_model(model).card
    assert card.fitted_on == f"5 images of {folder.name}"
    assert load_model("open").digest in card.started_from[0]

    again = run_command(capsys, monkeypatch, *command)
    assert (again.status, "--force" in again.err) == (2, True)


def test_the_command_says_when_it_gained_nothing(tmp_path, capsys, monkeypatch):
    square = np.pad(np.ones((30, 30), np.uint8), 20)  # of flat colours, so any model is exact
    for name in "ab":
        segfuse.write_labels(tmp_path / "images" / f"{name}.tif", 200 * square)
        segfuse.write_labels(tmp_path / "labels" / f"{name}.png", square)
    command = "train", str(tmp_path), "-o", str(tmp_path / "m.npz"), "--minutes", "0.001"
    ran = run_command(capsys, monkeypatch, *command, "--steps", "9999")
    assert "no better than open" in ran.out
    assert "The time ran out before step 9,999" in ran.out


def test_an_interrupted_fit_resumes_to_the_same_model(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("segfuse.training.descent.SAVE_EVERY", 0)
    steps = []

    def train(name, stop=None, **options):
        def progress(stage, done):
            steps.extend([name] * (stage == "edges"))
            if steps.count(name) == stop:
                raise KeyboardInterrupt

        segfuse.train(folder, tmp_path / name, steps=4, batch=2, progress=progress, **options)
        return load_model(tmp_path / name).digest

    for stop in (2, 3):  # between the two legs, and within the second
        with pytest.raises(KeyboardInterrupt):
            train("resumed.npz", stop=stop)
    assert not (tmp_path / "resumed.npz").exists()
    assert train("resumed.npz") == train("whole.npz") != train("other.npz", seed=1)
    assert steps.count("resumed.npz") == steps.count("whole.npz") == 4


def test_a_model_for_deep_serves_both_methods(folder, tmp_path, deep):  # noqa: F811
    segfuse.train(folder, tmp_path / "mine.npz", method="deep", steps=2, batch=2)
    mine, start = load_model(tmp_path / "mine.npz"), load_model("open")
    assert set(mine.card.levels) == {"hierarchy", "deep"}
    for name in ("hierarchy/halve.0.weight", "deep/context.weight", "deep/merge.1.weight"):
        assert 0.8 < np.corrcoef(mine.arrays[name].flat, start.arrays[name].flat)[0, 1] < 1


def test_bad_input_is_refused_before_any_work(folder, tmp_path, monkeypatch):
    (tmp_path / "one/images").mkdir(parents=True)
    (tmp_path / "one/images/0.png").symlink_to(folder / "images/0.png")
    segfuse.write_labels(tmp_path / "one/labels/0.png", discs(0)[1])
    with pytest.raises(segfuse.InputError, match="has one image"):
        segfuse.train(tmp_path / "one", tmp_path / "mine.npz")
    with pytest.raises(segfuse.InputError, match="is a folder"):
        segfuse.train(folder, tmp_path)
    with pytest.raises(segfuse.InputError, match="unknown model"):
        segfuse.train(folder, tmp_path / "mine.npz", start="opne")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(segfuse.ModelError, match=r"segfuse\[train\]"):
        segfuse.train(folder, tmp_path / "mine.npz")
    assert [each.name for each in tmp_path.iterdir()] == ["one"]


def test_pytorch_and_our_kernels_compute_one_network_from_a_models_arrays(torch, photo):  # noqa: F811
    from segfuse.training.edges import as_maps
    from segfuse.training.network import Decoder, Encoder, adopting, exported

    arrays, rgb = load_model("open").arrays_for("deep"), segfuse.read_image(photo)[:75, :133]
    channels = arrays["context.weight"].shape[2]
    context = np.random.default_rng(0).normal(0, 0.1, (10, 17, channels)).astype(np.float32)
    encoder, decoder = Encoder(), Decoder(channels)
    inputs = floating_point(network_input(rgb)), context
    image, seen = (as_maps(torch.from_numpy(each[None])) for each in inputs)
    with adopting(arrays, encoder, decoder):
        logits, embedding = decoder(encoder(image), seen)
    for each in arrays, exported(encoder) | exported(decoder):
        prediction = predict_edges(rgb, layers_of(each), context)
        assert_allclose(prediction.logits, logits[0, :75, :133], atol=0.03)
        assert_allclose(prediction.embedding, embedding[0].permute(1, 2, 0), atol=0.03)


def test_nothing_is_learned_from_void(torch):  # noqa: F811
    from segfuse.training.examples import Example
    from segfuse.training.lessons import SIDE, lesson_of, loss

    truth = np.repeat([2, 3, 0], [50, 50, SIDE - 100])[None].repeat(SIDE, 0).astype(np.uint16)
    example = Example(np.zeros((SIDE, SIDE, 3), np.uint8), truth[None])
    batch = torch.utils.data.default_collate([lesson_of(example, np.random.default_rng(0))])
    logits = torch.zeros(1, SIDE, SIDE, requires_grad=True)
    embedding = torch.randn(1, 16, SIDE // 4, SIDE // 4, requires_grad=True)
    loss(logits, embedding, batch).backward()
    assert_array_equal(np.flatnonzero(logits.grad[0, 9] < 0), [48, 49, 50, 51])
    assert not logits.grad[..., 98:].any()
    assert embedding.grad[..., :25].any()
    assert not embedding.grad[..., 25:].any()


def test_the_teachers_masks_become_coarse_and_fine_annotations():
    from training.annotators import annotations

    masks = np.zeros((3, 100, 100), bool)
    masks[0, :, :49], masks[1, :, 51:], masks[2, 10:30, 10:30] = True, True, True
    coarse, *_, fine = annotations(masks)
    assert_array_equal(coarse, 1 + (np.indices((100, 100))[1] >= 50))
    assert_array_equal(fine == 3, masks[2])
    assert (annotations(masks[:0])[0] == 1).all()


def test_a_recipe_makes_a_whole_model_from_nothing(folder, tmp_path, monkeypatch, deep):  # noqa: F811
    from training.__main__ import main

    folders = folder / "images", folder / "labels", folder
    command = "training", "open", *folders, "--steps=2", "--batch=2", "--output", tmp_path / "m.npz"
    monkeypatch.setattr(sys, "argv", list(map(str, command)))
    main()
    assert load_model(tmp_path / "m.npz").card == load_model("open").card
