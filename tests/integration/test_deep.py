"""The method deep in the service: refused without a worker, and run with the real model."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import segfuse
from tests.cluster import SEGFUSE, Cluster, environment, problem, until

MODEL = "facebook/dinov2-small"


@pytest.fixture
def model_file():
    """The real weights, which may be out of reach anywhere but in CI."""
    report = pytest.fail if os.environ.get("CI") else pytest.skip
    if cure := segfuse.methods.missing("deep"):
        report(cure)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(MODEL, "model.safetensors"))
    except OSError as error:
        report(f"needs {MODEL} from Hugging Face: {error}")


def methods_of(api):
    return {method["name"]: method for method in api.get("/v1/methods").json()["methods"]}


def test_without_a_worker_a_job_is_refused_and_the_list_says_why(api, small_photo):
    methods, newest = methods_of(api), api.get("/v1/jobs?limit=1").json()["jobs"]
    reason = problem(api.send_image(small_photo, method="deep"), 422)
    assert "extra [deep]" in reason
    for name, method in methods.items():
        expected = (False, reason) if name == "deep" else (True, None)
        assert (method["available"], method["reason"]) == expected
    now = api.get("/v1/jobs?limit=1").json()["jobs"]
    assert [job["id"] for job in now] == [job["id"] for job in newest]


def test_without_the_extra_a_worker_keeps_out_of_the_queue(cluster):
    script = "import sys; sys.modules['torch'] = None; from segfuse_cli.main import main; main()"
    command = [sys.executable, "-c", script, "worker", "--processes=1"]
    env = environment(**cluster.settings)
    asked = subprocess.run([*command, "--queue=deep"], env=env, capture_output=True, text=True)
    assert (asked.returncode, "pip install" in asked.stderr) == (2, True)
    assert list(cluster.start(command).await_event("worker started")["pools"]) == [
        "light",
        "heavy",
        "draw",
        "scene",
    ]


def test_a_worker_loads_the_model_when_asked_and_once(model_file, tmp_path, small_photo):
    folder = tmp_path / "model"
    folder.mkdir()
    with Cluster(tmp_path) as cluster:
        api = cluster.api()
        worker = cluster.start([*SEGFUSE, "worker", "--processes=1"], deep_model=folder)
        worker.await_event("worker started")
        until(lambda: methods_of(api)["deep"]["available"])

        failed = api.ended(api.submit(small_photo, method="deep"))
        assert (failed["queue"], failed["attempts"], failed["error"]["code"]) == (
            "deep",
            1,
            "model",
        )
        assert "SEGFUSE_DEEP_MODEL" in failed["error"]["message"]

        (folder / model_file.name).symlink_to(model_file)
        job = api.ended(api.submit(small_photo, method="deep"))
        expected = segfuse.segment(segfuse.read_image(small_photo), "deep")
        np.testing.assert_array_equal(api.labels(job), expected.labels)
        cut = api.get(job["links"]["labels.png"], params={"regions": 9}).content
        np.testing.assert_array_equal(segfuse.read_labels(cut), expected.cut(regions=9))

        (folder / model_file.name).unlink()
        again = api.post(job["links"]["fuse"], params={"level": 0.2}).json()
        np.testing.assert_array_equal(api.labels(again), expected.cut(level=0.2))

        if sys.platform == "linux":
            maps = {pid: Path(f"/proc/{pid}/maps").read_text() for pid in worker.family()}
            runner = worker.await_event("job started", job_id=job["id"])["process"]
            assert [pid for pid in maps if "libtorch" in maps[pid]] == [runner]

        worker.popen.terminate()
        worker.popen.wait(60)
        assert not methods_of(api)["deep"]["available"]
        assert "has just gone" in problem(api.send_image(small_photo, method="deep"), 503)
