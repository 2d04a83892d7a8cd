"""Model files: what `model=` takes, and what it refuses."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse.methods.model import (
    DEFAULT_MODEL,
    SHIPPED_FOLDER,
    SHIPPED_MODELS,
    ModelCard,
    encode_model,
    load_model,
    part_of,
)

NO_UNICODE = json.dumps({"format": 1, "levels": {}, "fitted_on": "\ud800"})


def write(path, level=0.5, **changed):
    arrays = part_of(load_model(DEFAULT_MODEL).arrays, "hierarchy") | changed
    kept = {name: array for name, array in arrays.items() if array is not None}
    card = ModelCard(levels={"hierarchy": level}, fitted_on="a test")
    path.write_bytes(encode_model(card, {"hierarchy": kept}))
    return path


def archive(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_shipped_model_is_a_sound_file_of_under_a_megabyte(name):
    file = SHIPPED_FOLDER / f"{name}.npz"
    assert file.stat().st_size < 1_000_000
    assert load_model(file).digest == load_model(name).digest
    assert set(load_model(file).card.levels) == {"hierarchy", "deep"}


def test_a_model_brings_its_level_and_a_rewritten_file_is_read_again(photo, tmp_path):
    shipped = segfuse.segment(photo)
    for level in (0.1, 0.8):
        own = segfuse.segment(photo, model=write(tmp_path / "mine.npz", level))
        assert_array_equal(own.labels, shipped.cut(level=level))


def test_a_model_brings_its_weights(photo, tmp_path):
    sure = write(tmp_path / "sure.npz", **{"merge.2.bias": np.float32([-100])})
    assert segfuse.segment(photo, model=str(sure)).region_count == 1


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"edges.bias": None}, "lacks edges.bias"),
        ({"refine.0.1.bias": np.zeros(16)}, "stray refine.0.1.bias"),
        ({"edges.bias": np.zeros(5)}, r"edges.bias is not \(4,\) real numbers"),
        ({"edges.bias": np.array(list("text"))}, "real numbers"),
        ({"edges.bias": np.full(4, np.nan)}, "not finite"),
    ],
)
def test_wrong_layers_are_named(tmp_path, changed, message):
    with pytest.raises(segfuse.InputError, match=rf"mine\.npz: .*{message}"):
        load_model(write(tmp_path / "mine.npz", **changed))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "empty"),
        (lambda content: content[:-99], "damaged"),
        (lambda content: content[:9999] + bytes(9) + content[10008:], "damaged"),
        (lambda content: b"\x80\x04N.", "no segfuse model"),
        (lambda content: archive(labels=np.eye(3)), "no segfuse model"),
        (lambda content: archive(card="{}", zeros=np.zeros(20 << 20, "u1")), "no segfuse model"),
        (lambda content: archive(card=np.array({"format": 1})), "damaged.*allow_pickle"),
        (lambda content: archive(card=json.dumps({"format": 2})), "later segfuse"),
        (lambda content: archive(card=NO_UNICODE), "damaged"),
    ],
)
def test_a_wrong_or_damaged_file_is_named(tmp_path, spoil, message):
    file = write(tmp_path / "mine.npz")
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(segfuse.InputError, match=rf"mine\.npz: .*{message}"):
        load_model(file)


def test_a_misspelt_name_and_a_method_that_was_not_fitted_are_named(photo, tmp_path):
    with pytest.raises(segfuse.InputError, match=r"unknown model 'berkley': give .*berkeley"):
        segfuse.segment(photo, model="berkley")
    with pytest.raises(segfuse.InputError, match="not fitted for deep"):
        load_model(write(tmp_path / "mine.npz")).arrays_for("deep")
