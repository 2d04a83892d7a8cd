"""The device is a setting of the workers, and no option of a job."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse.io import encode_png
from tests.cluster import problem


def test_a_worker_without_its_gpu_fails_only_the_jobs_that_would_use_it(
    cluster, small_photo, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    api = cluster.api()
    cluster.worker(queue="light", device="cuda")

    error = api.ended(api.submit(small_photo, method="fmbfm"))["error"]
    assert error["code"] == "model"
    assert error["message"].startswith("the device cuda ")
    maps = [("maps", encode_png(np.eye(8, dtype=np.int32)))] * 2
    for criterion, status in {"fmeasure": "failed", "voi": "succeeded"}.items():
        job = api.post("/v1/fusions", files=maps, data={"criterion": criterion}).json()
        assert api.ended(job)["status"] == status
    assert api.ended(api.submit(small_photo))["status"] == "succeeded"
    assert "device" in problem(api.send_image(small_photo, method="fmbfm", device="cuda"), 422)


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
def test_a_forked_worker_uses_the_gpu_for_the_same_labels(cluster, photo):
    api, worker = cluster.api(), cluster.worker(processes=2, device="cuda")
    job = api.submit(photo.read_bytes(), method="fmbfm", working_size=481, soft_contours=True)
    expected = segfuse.segment(photo, "fmbfm", working_size=481, soft_contours=True)
    assert_array_equal(api.labels(job), expected.labels)
    assert any("/dev/nvidia" in Path(f"/proc/{pid}/maps").read_text() for pid in worker.family())
