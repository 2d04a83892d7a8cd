"""Uploads that take long, and much room: in the store, and on the API's own disk."""

import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from werkzeug.exceptions import ServiceUnavailable

from segfuse_api import spools
from segfuse_shared import cleanup
from segfuse_shared.admission import UPLOAD_TIMEOUTS, RefusedError, accept
from segfuse_shared.jobs import Input
from segfuse_shared.store import Store
from tests.cluster import SEGFUSE, Api, problem, until
from tests.files import npy
from tests.integration.test_store import REQUEST
from tests.small_disks import on_small_disk

MB, TIMEOUT = 10**6, 0.2


def upload(store, pieces, size=2 * MB, owner="me"):
    inputs = (Input(field="image", name="a", size=size),)
    return accept(store, replace(REQUEST, inputs=inputs, files=pieces), owner, None)[0]


@pytest.mark.parametrize(("allowance", "reason"), [(3 * MB, "blobs_full"), (5 * MB, "share_full")])
def test_the_room_of_an_upload_is_given_to_no_other(cluster, allowance, reason):
    keys = "a,b" if reason == "share_full" else ""
    store = Store(
        cluster.parsed_settings(max_stored=allowance, blob_timeout=TIMEOUT, api_keys=keys)
    )

    def pieces():
        for _ in range(2):
            with pytest.raises(RefusedError, match=reason):
                upload(store, ())
            time.sleep(TIMEOUT)
            yield bytes(MB)

    job = upload(store, pieces())
    assert store.stats()["stored"] == 2 * MB + REQUEST.blob_reserve
    store.delete(job.id)
    assert upload(store, ())


@pytest.mark.parametrize("in_redis", [False, True])
def test_an_upload_lasts_while_it_goes_on_and_is_soon_removed_if_it_dies(cluster, in_redis):
    cluster.settings |= {"blob_url": None} if in_redis else {}
    store = Store(cluster.parsed_settings(blob_timeout=TIMEOUT))

    def left():
        store.sweep()
        cleanup.empty_trash(store)
        return [*cluster.stored_blobs(), *cluster.redis.keys("segfuse:job:*")]

    def pieces():
        for _ in range(UPLOAD_TIMEOUTS + 2):
            time.sleep(TIMEOUT)
            yield b"piece"
            assert left()
        raise SystemExit

    with pytest.raises(SystemExit):
        upload(store, pieces(), size=2000 * MB)
    until(lambda: not left(), 10)
    assert not cluster.redis.exists("segfuse:uploaders")
    for ledger in cluster.redis.keys("segfuse:held:*"):
        assert set(cluster.redis.hvals(ledger)) == {b"0"}


def test_an_upload_that_has_lost_its_lease_makes_no_job(cluster):
    store = Store(cluster.parsed_settings(blob_timeout=0.01))

    def pieces():
        yield b"swept"
        until(lambda: store.sweep() or not cluster.redis.exists("segfuse:uploading"))
        yield b"too late"

    with pytest.raises(RefusedError, match="upload_late"):
        upload(store, pieces())


def test_the_scenes_of_a_key_leave_as_much_of_the_disk_as_they_take(monkeypatch):
    monkeypatch.setattr(spools, "room_in", lambda folder: 100)
    disk = spools.SceneSpools()
    with ExitStack() as under_way:
        for owner, length in [("a", 30), ("a", 20), ("b", 25)]:
            new_spool = under_way.enter_context(disk.opener(owner, length))
        for owner, length in [("a", 1), ("c", 13)]:
            with pytest.raises(ServiceUnavailable):
                under_way.enter_context(disk.opener(owner, length))
        monkeypatch.setattr(spools, "room_in", lambda folder: 1)
        with pytest.raises(ServiceUnavailable):
            new_spool().write(b"to a disk that others have filled")
    monkeypatch.setattr(spools, "room_in", lambda folder: 100)
    with disk.opener("a", 50):
        pass


def test_however_a_scene_comes_it_never_fills_the_temporary_folder(cluster):
    for name in ("tmp", "named"):
        (cluster.folder / name).mkdir()
    cluster.env["TMPDIR"] = str(cluster.folder / "tmp")
    command = [*on_small_disk(cluster.folder / "tmp", 4), *SEGFUSE, "api", "--port=0"]
    process = cluster.start(command, input_urls=f"file://{cluster.folder}/named")
    api = Api(process.await_event("API listening")["url"])

    def answers(rows):
        (file := cluster.folder / "named" / "a.npy").write_bytes(npy(np.ones((rows, 1000), "u1")))
        data, url = file.read_bytes(), "/v1/segmentations?working_size=full"
        form = api.build_request("POST", url, files={"image": data})
        form_type = {"Content-Type": form.headers["Content-Type"]}
        yield api.post(url, content=data)
        yield api.post(url, content=iter([data]))
        yield api.post(url, content=iter([form.read()]), headers=form_type)
        yield api.post(f"{url}&image_url=file://{file}")

    assert all("twice its size" in problem(answer, 503) for answer in answers(1800))
    assert [answer.status_code for answer in answers(1500)] == [202] * 4
