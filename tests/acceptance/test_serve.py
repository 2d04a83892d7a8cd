"""`segfuse serve` and the demo, as a newcomer runs them."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from zipfile import ZipFile

import httpx
import numpy as np
import pytest
import redis

import segfuse
from tests.cluster import (
    PHOTO,
    SEGFUSE,
    WAIT,
    Api,
    Process,
    environment,
    free_port,
    problem,
    process_table,
    until,
)
from tests.format_1 import ARCHIVE
from tests.format_1.summaries import only_as_in, summary
from tests.models import write_model
from tests.slow_job import SLOW, slow_image, slow_labels
from tests.small_disks import fill_disk, on_small_disk


@pytest.fixture
def serve(tmp_path):
    """Starts the service, always on the same data folder, and gives a client of it."""
    started = []

    def start(*before, flags=()):
        flags = [*flags, "--port", "0", "--workers", "1", "--data-dir", str(tmp_path / "data")]
        log = tmp_path / f"{len(started)}.log"
        started.append(Process([*before, *SEGFUSE, "serve", *flags], log, environment(lease=2)))
        url = until(lambda: re.search(r"ready at (\S+)", log.read_text()), 180)[1]
        return Api(url, started[-1])

    yield start
    for process in started:
        process.kill()


def refusal(*arguments, **env):
    ran = subprocess.run(
        [*SEGFUSE, *map(str, arguments)],
        env=environment() | env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "Traceback" not in ran.stderr
    return ran.returncode, ran.stderr


def test_the_demo_saves_the_librarys_labels(tmp_path):
    demo = [sys.executable, PHOTO.with_name("demo.py")]
    said = subprocess.check_output(demo, cwd=tmp_path, env=environment(), text=True, timeout=300)
    assert "100% succeeded" in said
    saved = segfuse.read_labels(tmp_path / "out" / "coffee.labels.png")
    np.testing.assert_array_equal(saved, segfuse.segment(segfuse.read_image(PHOTO)).labels)
    assert segfuse.read_image(tmp_path / "out" / "coffee.overlay.png").shape[:2] == saved.shape


def test_jobs_outlive_the_death_of_everything_and_ctrl_c_leaves_nothing(serve, tmp_path):
    api = serve()
    running, queued = (api.submit(slow_image(), **SLOW) for _ in range(2))
    until(lambda: api.job(running)["progress"] > 0)
    api.process.kill()

    api = serve()
    np.testing.assert_array_equal(api.labels(running), slow_labels())
    np.testing.assert_array_equal(api.labels(queued), slow_labels())
    assert api.job(running)["attempts"] == 2

    port = re.search(r"port (\d+)", (tmp_path / "data/redis/redis.conf").read_text())[1]
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", int(port), retry=None).ping()
    status, message = refusal("serve", "--port", 0, "--data-dir", tmp_path / "data")
    assert (status, "another --data-dir" in message) == (1, True)

    family = api.process.family()
    api.process.popen.send_signal(signal.SIGINT)
    assert api.process.popen.wait(60) == 0
    assert not process_table().keys() & family
    assert "Traceback" not in api.process.log.read_text()


def test_it_is_not_ready_before_its_worker_is(tmp_path):
    port = free_port()
    flags = ["--port", str(port), "--workers", "1", "--data-dir", str(tmp_path / "data")]
    process = Process([*SEGFUSE, "serve", *flags], tmp_path / "log", environment())
    try:
        [worker, *_] = until(lambda: process.events("process started")[1:])  # after Redis
        os.kill(worker["pid"], signal.SIGSTOP)  # as if it were compiling
        api = Api(f"http://127.0.0.1:{port}", process)
        with pytest.raises(httpx.ReadTimeout):
            api.get("/readyz", timeout=2)
        assert "is ready" not in process.log.read_text()
        os.kill(worker["pid"], signal.SIGCONT)
        assert api.get("/readyz", timeout=180).json() == {"status": "ok", "workers": 1}
    finally:
        process.kill()


def test_children_are_started_again_and_never_outlive_the_launcher(serve, tmp_path):
    folder = write_model(tmp_path / "models" / "mine.npz").parent
    api = serve(flags=["--model-dir", str(folder), "--default-model", "mine"])
    job = api.submit(slow_image(), **SLOW)
    for started in api.process.events("process started"):
        os.kill(started["pid"], signal.SIGKILL)
    until(lambda: len(api.process.events("process started")) == 6)
    api = Api(api.base_url, api.process)  # without the connection to the dead server
    until(lambda: api.get("/readyz").is_success)
    np.testing.assert_array_equal(api.labels(job), slow_labels())
    assert api.submit(PHOTO.read_bytes())["model"]["name"] == "mine"

    if sys.platform == "linux":
        family = api.process.family()
        api.process.popen.kill()
        until(lambda: not process_table().keys() & family)


def test_nohup_keeps_it_running_and_a_second_ctrl_c_does_not_wait_for_jobs(serve):
    api = serve("nohup")
    api.process.popen.send_signal(signal.SIGHUP)
    job = api.submit(slow_image(), soft_contours=True, k_max=32, min_region=0, **SLOW)
    until(lambda: api.job(job)["progress"] > 0)

    api.process.popen.send_signal(signal.SIGINT)
    api.process.await_event("worker stopping: running jobs may finish first")
    api.process.popen.send_signal(signal.SIGINT)
    assert api.process.popen.wait(60) == 0
    assert api.process.events("worker stopped")
    assert not api.process.events("job succeeded")


def test_a_data_folder_of_format_1_opens_whole(serve, tmp_path):
    with ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    api = serve()

    def send(case, headers):
        files = [(f, (name, (tmp_path / "sent" / name).read_bytes())) for f, name in case["fields"]]
        path = f"/v1/{case['kind']}"
        return api.post(path, files=files, data=case["options"], headers=WAIT | headers).json()

    def outputs(job):
        links = {name: link for name, link in job["links"].items() if "." in name}
        return {
            name: summary(name, api.get(link).raise_for_status().content)
            for name, link in links.items()
        }

    cases = json.loads((tmp_path / "jobs.json").read_text())
    assert [job["id"] for job in api.get("/v1/jobs").json()["jobs"]] == [
        c["job"]["id"] for c in cases[::-1]
    ]
    of_release = {}
    for case in cases:
        job = api.ended(case["job"])
        assert job["status"] == "succeeded", job
        assert only_as_in(case["outputs"], outputs(job)) == case["outputs"]
        if case["job"]["ended_at"]:
            assert only_as_in(case["job"], job) == case["job"]
        else:
            options = {name: value for name, value in job["options"].items() if value is not None}
            assert outputs(job) == outputs(send(case | {"options": options}, {}))
        key = {"Idempotency-Key": case["key"]}
        assert send(case, key)["id"] == job["id"]
        if job["kind"] == "segmentation":
            method, labels = job["options"]["method"], api.labels(job)
            finished = of_release.setdefault(method, labels)  # the ended jobs come first
            if method == "hierarchy":  # whose weights are no longer the release's
                assert segfuse.evaluate(labels, finished, kind="regions").covering > 0.9
            else:
                np.testing.assert_array_equal(labels, finished)
            assert send(case | {"options": case["options"] | {"seed": 1}}, key)["status"] == 422
            again = api.post(job["links"]["fuse"]).json()
            np.testing.assert_array_equal(api.labels(again), api.labels(send(case, {})))
        if "hierarchy.json" in job["links"]:
            old, new = (
                api.get(each["links"]["mask"], params={"box": "9,9,60,50"}).raise_for_status()
                for each in (job, send(case, {}))
            )
            assert old.content == new.content
        api.delete(job["links"]["self"])
    assert api.metric("segfuse_redis_reserved_bytes") == 0


def test_a_full_disk_is_named_and_the_service_recovers_by_itself(serve, tmp_path):
    (tmp_path / "data").mkdir()
    api = serve(*on_small_disk(tmp_path / "data", 27))
    padded, jobs = PHOTO.read_bytes() + bytes(4 * 2**20), []
    while (answer := api.send_image(padded, WAIT)).status_code == 200:
        jobs.append(answer.json())
    assert (len(jobs), "disk is nearly full" in problem(answer, 503)) == (4, True)
    api.delete(jobs[0]["links"]["self"])
    until(lambda: api.send_image(padded).status_code == 202)

    filler = fill_disk(api.process.sees(tmp_path / "data"))  # as another program might
    api.process.await_event("the disk is full: Redis starts when there is room")
    for answer in (api.send_image(padded), api.get("/readyz")):
        assert "disk is full" in problem(answer, 503)
    filler.unlink()
    until(lambda: api.delete(jobs[1]["links"]["self"]).status_code == 204)
    until(lambda: api.get("/readyz").is_success)
    np.testing.assert_array_equal(api.labels(api.submit(PHOTO.read_bytes())), api.labels(jobs[2]))


def test_a_busy_port_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        status, message = refusal("serve", "--port", busy.getsockname()[1], "--data-dir", tmp_path)
    assert status == 1
    assert "choose another with --port" in message


@pytest.mark.parametrize(
    ("flags", "env", "status", "cure"),
    [
        ([], {"PATH": ""}, 1, "apt install redis-server"),
        (["--host", "0.0.0.0"], {}, 2, "SEGFUSE_API_KEYS"),
        (["--model-dir", "no-such"], {}, 2, "no-such is no folder"),
        (["--default-model", "berkley"], {}, 2, "unknown default model 'berkley'"),
        ([], {"SEGFUSE_API_KEY": "hush"}, 2, "SEGFUSE_API_KEYS"),
        ([], {"SEGFUSE_REDIS_URL": "redis://:hush/a=@127.0.0.1:{port}"}, 2, "percent-encoded"),
        ([], {"SEGFUSE_BLOB_URL": "s3://me:hush@bucket"}, 2, "SEGFUSE_BLOB_URL"),
        ([], {"SEGFUSE_REDIS_URL": "redis://:hush@127.0.0.1:{port}?a=1"}, 2, "in its query"),
        ([], {"SEGFUSE_LEASE": "soon"}, 2, "SEGFUSE_LEASE"),
        ([], {"SEGFUSE_REDIS_URL": "http://:hush@127.0.0.1"}, 2, "give redis://"),
        ([], {"SEGFUSE_REDIS_URL": "redis://:hush@127.0.0.1:{port}"}, 1, "unset it"),
    ],
)
def test_what_prevents_a_start_is_explained(tmp_path, flags, env, status, cure):
    env = {name: value.format(port=free_port()) for name, value in env.items()}
    ended, message = refusal("serve", "--port", 0, "--data-dir", tmp_path, *flags, **env)
    assert ended == status
    assert cure in message
    assert "hush" not in message
