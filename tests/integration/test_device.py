"""The device is a setting of the workers, and no option of a job."""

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
    assert api.ended(api.submit(small_photo))["status"] == "succeeded"
    assert "device" in problem(api.send_image(small_photo, method="fmbfm", device="cuda"), 422)
