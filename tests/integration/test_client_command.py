"""`segfuse segment --server`: the local command's files and reruns, made by a server."""

import json
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from segfuse_cli.segmenting import remote
from segfuse_client import Client
from tests.cluster import SEGFUSE, environment, free_port, until
from tests.command import run_command
from tests.files import saved, scene

KEY = "a-key-that-must-not-be-shown"


@pytest.fixture(autouse=True)
def among_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    for height, name in enumerate(["in/a.png", "in/a.tif", "in/deep/a.png"], 40):
        Path(name).write_bytes(saved(scene(height), "PNG"))


@pytest.fixture
def segment(capsys, monkeypatch):
    return partial(run_command, capsys, monkeypatch, "segment")


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    "options", ["--method fmbfm --alpha 0.5 --colour-spaces lab,rgb", "--regions 5", "--level 0.1"]
)
def test_files_and_receipts_are_those_of_a_local_run(segment, api, options):
    asked, server = ["in", "--outputs", "all", *options.split()], ["--server", str(api.base_url)]
    before = api.get("/v1/jobs").json()["jobs"]
    assert segment(*asked, "-o", "local").status == 0
    assert segment(*asked, "-o", "remote", *server).out.endswith("3 done, 0 skipped, 0 failed\n")
    assert contents("remote") == contents("local")
    assert segment(*asked, "-o", "local", *server).out.endswith("0 done, 3 skipped, 0 failed\n")
    assert {job["id"] for job in api.get("/v1/jobs").json()["jobs"]} <= {j["id"] for j in before}


def test_a_bad_file_is_named_the_rest_finish_and_no_kernel_is_loaded(api):
    Path("in/deep/cut.png").write_bytes(saved(scene(), "PNG")[:200])
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "segfuse_cli",
        "segment",
        "in",
        "-o",
        "out",
    ]
    ran = subprocess.run(
        [*command, "--json", "--server", str(api.base_url)], capture_output=True, text=True
    )
    assert ran.returncode == 1
    assert [entry["status"] for entry in json.loads(ran.stdout)] == ["done"] * 3 + ["failed"]
    assert "error: in/deep/cut.png: the file is damaged" in ran.stderr
    assert "segfuse_client" in ran.stderr
    assert " numba" not in ran.stderr  # the extra cuda has a hook, _numba_cuda_redirector


def test_a_wrong_address_is_said_once_and_nothing_is_written(segment, monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PATIENCE", 0)
    url = f"http://127.0.0.1:{free_port()}"
    away = segment("in", "-o", "out", "--server", url)
    assert (away.status, away.err.count(f"error: no answer from {url}")) == (1, 1)
    for wrong in ("localhost:8000", ""):
        assert segment("in", "-o", "out", "--server", wrong).status == 2
    assert not Path("out").exists()


def test_an_address_with_a_wrong_path_is_named(segment, api):
    answer = segment("in", "-o", "out", "--server", str(api.base_url.join("/v1")))
    assert answer.status == 1
    assert "nothing at '/v1/v1/methods': check the address" in answer.err


def test_a_method_that_no_worker_runs_is_said_once(segment, api):
    answer = segment("in", "-o", "out", "--method", "deep", "--server", str(api.base_url))
    assert (answer.status, answer.err.count("the server cannot run deep")) == (1, 1)
    assert not Path("out").exists()


def test_a_key_is_asked_for_ctrl_c_leaves_no_job_and_an_outage_ends_the_run(
    segment, cluster, monkeypatch
):
    api = cluster.api(api_keys=KEY)  # and no worker, so jobs stay queued
    arguments = ["in", "-o", "out", "--server", str(api.base_url)]
    refused = segment(*arguments)
    assert (refused.status, refused.err.count("set SEGFUSE_CLIENT_KEY")) == (1, 1)

    client = Client(str(api.base_url), KEY)
    env = environment(client_key=KEY)
    with subprocess.Popen(
        [*SEGFUSE, "segment", *arguments], env=env, stderr=subprocess.PIPE
    ) as run:
        try:
            until(lambda: len(list(client.jobs())) == 3)
            for job in client.jobs():
                assert cluster.redis.hget(f"segfuse:job:{job.id}", "expect_prompts") == b"0"
            run.send_signal(signal.SIGINT)
            assert b"Traceback" not in run.communicate(timeout=60)[1]
        finally:
            run.kill()
    assert run.returncode == 130
    assert not list(client.jobs())

    def answer_then_outage(url, asked, names_model):
        api.process.kill()
        return asked, asked

    monkeypatch.setattr(remote, "prepared", answer_then_outage)
    monkeypatch.setattr(remote, "Client", partial(Client, patience=0))
    cut_off = segment(*arguments, "--threads", "1")
    assert (cut_off.status, cut_off.err.count("error: no answer")) == (1, 1)
    assert cut_off.out == "0 done, 0 skipped, 3 failed\n"
