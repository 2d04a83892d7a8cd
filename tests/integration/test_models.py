"""A server's models: which it offers, and that a job runs with the one that it was given."""

import hashlib
import io
import json
import zipfile

import httpx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from structlog.testing import capture_logs

import segfuse
from segfuse.io import encode_png
from segfuse.methods import DEFAULT_MODEL, SHIPPED_MODELS, load_model
from segfuse_api.app import create_app
from segfuse_client import Client, OptionError
from tests.cluster import WAIT, Api, problem
from tests.command import run_command
from tests.models import rough_masks, write_model


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "offered" / "mine.npz", 0.2, blind=True).parent


@pytest.fixture
def offering(service, folder):
    """Makes further APIs of the shared service. Its worker is told of no folder."""

    def make(**settings):
        app = create_app(service.parsed_settings(model_dir=folder, **settings))
        return Api(transport=httpx.WSGITransport(app))

    return make


def method(api, name="hierarchy"):
    return next(each for each in api.get("/v1/methods").json()["methods"] if each["name"] == name)


def names(api, of="hierarchy"):
    return method(api, of)["options"]["properties"]["model"]["enum"]


def recorded(file):
    return {"name": file.stem, "digest": hashlib.sha256(file.read_bytes()).hexdigest()}


def test_each_method_lists_the_models_that_serve_it(offering, folder):
    api = offering(default_model="mine")
    assert names(api) == [*SHIPPED_MODELS, "mine"]
    assert names(api, "deep") == [*SHIPPED_MODELS]
    assert method(api)["options"]["properties"]["model"]["default"] == "mine"
    assert method(api, "fmbfm")["models"] == []
    *shipped, mine = method(api)["models"]
    card = load_model(folder / "mine.npz").card.model_dump(mode="json")
    assert mine == recorded(folder / "mine.npz") | {"default": True, "card": card}
    assert not any(each["default"] for each in shipped)
    assert str(folder) not in api.get("/v1/methods").text


def test_a_model_is_named_and_never_a_path(offering, folder, small_photo):
    api, outside = offering(), write_model(folder.parent / "outside.npz")
    maps = [("maps", encode_png(each)) for each in rough_masks((80, 120))]
    source = api.ended(api.submit(small_photo))
    for name in (str(folder / "mine.npz"), "mine.npz", str(outside), "../outside", "./mine", "x"):
        fusion = api.post(
            "/v1/fusions", files=[*maps, ("image", small_photo)], data={"model": name}
        )
        for answer in (api.send_image(small_photo, model=name), fusion):
            assert problem(answer, 422).startswith(f"unknown model {name!r}: give model as one of")
        again = api.post(source["links"]["fuse"], json={"model": name})
        assert "'model' cannot change" in problem(again, 422)
    deep = api.send_image(small_photo, method="deep", model="mine")
    assert "'mine' was not fitted for deep" in problem(deep, 422)
    idle = api.post("/v1/fusions", files=maps, data={"model": "mine"})
    assert "send both, or neither" in problem(idle, 422)


@pytest.mark.parametrize("blobs", [{}, {"blob_url": None}], ids=["folder", "redis"])
def test_a_job_keeps_its_model_whatever_befalls_the_file(offering, folder, small_photo, blobs):
    api, file = offering(**blobs), folder / "mine.npz"
    expected, first = segfuse.segment(small_photo, model=file), recorded(file)
    assert not np.array_equal(expected.labels, segfuse.segment(small_photo).labels)
    key = {"Idempotency-Key": str(folder)}
    job = api.submit(small_photo, headers=key, model="mine")
    assert (job["model"], job["options"]["model"]) == (first, "mine")
    assert_array_equal(api.labels(job), expected.labels)

    write_model(file, 0.7)
    assert api.submit(small_photo, headers=key, model="mine")["id"] == job["id"]
    later = api.submit(small_photo, model="mine")
    assert later["model"] == recorded(file) != first
    assert_array_equal(api.labels(later), segfuse.segment(small_photo, model=file).labels)

    file.unlink()
    assert "unknown model" in problem(api.send_image(small_photo, model="mine"), 422)
    again = api.post(api.job(job)["links"]["fuse"], json={"regions": 7}).json()
    api.delete(job["links"]["self"]).raise_for_status()
    assert again["model"] == first
    assert_array_equal(api.labels(again), expected.cut(regions=7))


def test_the_default_serves_every_job_with_weights_and_none_stands_in(
    offering, folder, small_photo
):
    api, file, masks = offering(default_model="mine"), folder / "mine.npz", rough_masks((80, 120))
    maps = [("maps", encode_png(each)) for each in masks]
    fusion = api.post("/v1/fusions", files=[*maps, ("image", small_photo)]).json()
    assert fusion["model"] == api.submit(small_photo)["model"] == recorded(file)
    expected = segfuse.fuse(masks, image=small_photo, model=file).labels
    assert not np.array_equal(expected, segfuse.fuse(masks, image=small_photo).labels)
    assert_array_equal(api.labels(fusion), expected)

    file.write_bytes(file.read_bytes()[:1000])
    assert "cannot read its default model 'mine'" in problem(api.send_image(small_photo), 503)
    assert api.post("/v1/fusions", files=maps, headers=WAIT).json()["model"] is None
    assert api.submit(small_photo, method="nmf", working_size=16)["model"] is None
    shipped = api.submit(small_photo, model=DEFAULT_MODEL)["model"]
    assert shipped == {"name": DEFAULT_MODEL, "digest": load_model(DEFAULT_MODEL).digest}


def test_a_scene_uses_the_jobs_model(offering, folder, small_photo):
    api, file = offering(), folder / "mine.npz"
    expected, model = segfuse.segment(small_photo, working_size="full", model=file), recorded(file)
    job = api.submit(small_photo, working_size="full", model="mine")
    file.unlink()
    assert job["model"] == model
    drawn = api.get(api.ended(job)["links"]["labels.tif"]).raise_for_status()
    assert_array_equal(segfuse.read_labels(drawn.content), expected.labels)


def test_a_bad_file_is_logged_once_and_a_new_one_needs_no_restart(offering, folder):
    sound = (folder / "mine.npz").read_bytes()
    np.lib.format.write_array_header_1_0(
        huge := io.BytesIO(), {"descr": "u1", "fortran_order": False, "shape": (2**60,)}
    )
    with zipfile.ZipFile(folder / "huge.npz", "w") as archive:
        archive.writestr("card.npy", huge.getvalue())
    bad = {"cut": sound[:-99], "empty": b"", DEFAULT_MODEL: sound, "a,b": sound}
    for name, content in (bad | {".hidden": b"", "._mine": b"a Mac's"}).items():
        (folder / f"{name}.npz").write_bytes(content)
    (folder / "notes.txt").write_text("no model")
    (folder / "folder.npz").mkdir()
    (folder / "link.npz").symlink_to("nowhere")

    with capture_logs() as log:
        api = offering()
        assert names(api) == [*SHIPPED_MODELS, "mine"]
        assert method(api)["models"][0]["digest"] == load_model(SHIPPED_MODELS[0]).digest
        (folder / "cut.npz").write_bytes(sound)
        assert names(api) == [*SHIPPED_MODELS, "cut", "mine"]
        folder.rename(folder.with_name("away"))
        assert names(api) == names(api) == [*SHIPPED_MODELS]
    refused = [each["file"] for each in log if each["event"] == "model not offered"]
    assert refused == sorted(str(folder / f"{n}.npz") for n in (*bad, "huge", "folder", "link"))
    assert sum(each["event"] == "model folder not read" for each in log) == 1


def test_the_client_and_the_command_follow_the_server(
    service, folder, small_photo, tmp_path, capsys, monkeypatch
):
    api, file = service.api(model_dir=folder, default_model="mine"), folder / "mine.npz"
    url = str(api.base_url)
    (photo := tmp_path / "photo.jpg").write_bytes(small_photo)

    def segment(*flags):
        arguments = str(photo), "-o", str(tmp_path), "--server", url, "--json", *flags
        return run_command(capsys, monkeypatch, "segment", *arguments)

    try:
        with Client(url) as client:
            assert client.methods()["hierarchy"]["models"][-1]["name"] == "mine"
            assert client.submit(photo).state.model.model_dump() == recorded(file)
            with pytest.raises(OptionError, match="unknown model"):
                client.segment(photo, model=file)

        for level, status in [(0.2, "done"), (None, "skipped"), (0.7, "done")]:
            if level:
                write_model(file, level)
            assert json.loads(segment().out)[0]["status"] == status
            labels = segfuse.read_labels(tmp_path / "photo.labels.png")
            assert_array_equal(labels, segfuse.segment(photo, model=file).labels)
        refused = segment("--model", str(file))
        assert (refused.status, refused.out) == (2, "")
        assert "takes such a name and never a file" in refused.err
    finally:
        api.process.kill()
