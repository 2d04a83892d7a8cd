"""The API as a client sees it, on gunicorn with real workers."""

import io
import json
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

import segfuse
from segfuse.image import Picture
from segfuse.io import encode_png
from segfuse.outputs import SEGMENTATION_OUTPUTS, segmentation_outputs
from tests.cluster import PASSWORD, WAIT, environment, photo_of_width, problem, until
from tests.slow_job import SLOW, slow_image, slow_labels


@pytest.fixture(scope="module")
def expected(photo):
    return segfuse.segment(segfuse.read_image(photo), "fmbfm", alpha=0.8, seed=3)


@pytest.fixture(scope="module")
def job(api, photo):
    files = {"image": ("coffee.jpg", photo.read_bytes())}
    options = {"method": "fmbfm", "alpha": "0.8", "seed": "3", "page": ""}
    answer = api.post("/v1/segmentations", files=files, data=options, headers=WAIT)
    assert answer.status_code == 200
    return answer.json()


def test_a_job_tells_what_was_asked_and_found(job, expected):
    assert (job["status"], job["progress"], job["attempts"]) == ("succeeded", 1, 1)
    assert {"method": "fmbfm", "alpha": 0.8, "tau": 16}.items() <= job["options"].items()
    assert job["result"]["region_count"] == expected.region_count
    assert job["result"]["energy"] == list(expected.energy)
    assert [member["weight"] for member in job["result"]["members"]] == list(expected.weights)
    kept = datetime.fromisoformat(job["expires_at"]) - datetime.fromisoformat(job["ended_at"])
    assert kept == timedelta(days=1)


@pytest.mark.parametrize("name", segmentation_outputs(has_hierarchy=False))
def test_each_download_is_what_the_library_writes(api, job, expected, photo, name):
    answer = api.get(job["links"][name])
    picture = Picture.of(segfuse.read_image(photo))
    assert answer.content == SEGMENTATION_OUTPUTS[name].render(expected, picture, "coffee.jpg")
    assert answer.headers["Content-Type"].startswith(SEGMENTATION_OUTPUTS[name].media_type)
    assert f'filename="coffee.{name}"' in answer.headers["Content-Disposition"]


def test_a_job_without_a_hierarchy_has_no_cuts(api, job):
    assert job["result"]["leaf_count"] is None
    assert "hierarchy.json" not in job["links"]
    assert "fmbfm makes none" in problem(api.get(job["links"]["self"] + "/hierarchy.json"), 404)
    assert "fmbfm makes none" in problem(api.get(job["links"]["labels.png"] + "?regions=3"), 422)


def test_the_preview_is_upright_and_shrunk_only_if_large(api, small_photo):
    def preview(pixels, **saving):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG", **saving)
        answer = api.get(api.submit(file.getvalue(), working_size=16)["links"]["preview.png"])
        return np.asarray(Image.open(io.BytesIO(answer.content)))

    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    rgba = np.dstack([segfuse.read_image(small_photo), np.full((80, 120), 255, np.uint8)])
    rgba[:, :30] = 0
    np.testing.assert_array_equal(preview(rgba, exif=exif), np.rot90(rgba, -1))
    strip = rgba[:1, :64]
    np.testing.assert_array_equal(preview(strip.repeat(64, axis=1)), strip.repeat(32, axis=1))


def test_members_can_be_fetched(api, job, expected):
    for k in (0, 17, 59):
        png = api.get(job["links"]["members"].format(k=k)).content
        np.testing.assert_array_equal(segfuse.read_labels(png), expected.members[k].labels)
    runs = api.get(job["links"]["self"] + "/members/17.json").json()
    pixels = np.repeat(runs["labels"], runs["lengths"]).reshape(runs["height"], runs["width"])
    np.testing.assert_array_equal(pixels, expected.members[17].labels)
    assert "0 to 59" in problem(api.get(job["links"]["members"].format(k=60)), 404)


def test_without_waiting_the_answer_is_202_and_events_follow(api):
    answer = api.send_image(photo_of_width(600), method="fmbfm", working_size=600)
    assert answer.status_code == 202
    with api.stream("GET", answer.headers["Location"] + "/events") as stream:
        seen = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    assert seen[-1] == api.job(answer.json())
    assert seen[-1]["status"] == "succeeded"
    assert {"ensemble", "fusion"} & {job["stage"] for job in seen}
    assert [job["progress"] for job in seen] == sorted(job["progress"] for job in seen)


def test_an_ensemble_is_fused_again_without_being_generated(service, api, photo, job):
    again = api.post(job["links"]["fuse"], json={"alpha": 0.4}).json()
    wanted = segfuse.segment(segfuse.read_image(photo), "fmbfm", alpha=0.4, seed=3)
    np.testing.assert_array_equal(api.labels(again), wanted.labels)
    assert service.pool.events("reusing stored parts", job_id=again["id"], parts=12)
    by_voi = api.post(job["links"]["fuse"], params={"criterion": "voi"}).json()
    wanted = segfuse.segment(segfuse.read_image(photo), "fmbfm", criterion="voi", seed=3)
    np.testing.assert_array_equal(api.labels(by_voi), wanted.labels)
    assert "'seed' cannot change" in problem(api.post(job["links"]["fuse"], data={"seed": 1}), 422)
    as_json = {"content": b'{"alpha": 1,}', "headers": {"Content-Type": "application/json"}}
    assert "not valid JSON" in problem(api.post(job["links"]["fuse"], **as_json), 422)
    assert "only options" in problem(api.post(job["links"]["fuse"], content=b"alpha=1"), 422)


def test_a_heavy_ensemble_is_shared_between_workers(service, api):
    job = api.submit(slow_image(), **SLOW)
    np.testing.assert_array_equal(api.labels(job), slow_labels())
    shared = service.pool.events("task done", job_id=job["id"])
    assert job["queue"] == "heavy"
    assert api.job(job)["tasks"] == {"done": len(shared), "total": len(shared)}
    assert len({event["process"] for event in shared}) == 2


def test_a_light_job_overtakes_heavy_ones_and_cancel_frees_the_workers(service, api, small_photo):
    image = photo_of_width(2048)
    heavy = [api.submit(image, method="fmbfm", working_size=2048, soft_contours=True) for _ in "ab"]
    until(lambda: api.job(heavy[0])["stage"] == "ensemble")
    assert api.ended(api.submit(small_photo))["status"] == "succeeded"
    assert not any(api.job(job)["ended_at"] for job in heavy)

    canceled = [api.post(job["links"]["cancel"]).json() for job in heavy]
    assert [job["status"] for job in canceled] == ["canceled", "canceled"]
    assert "canceled" in problem(api.get(canceled[0]["links"]["self"] + "/labels.png"), 409)
    api.labels(api.submit(slow_image(), **SLOW))
    assert [api.job(job) for job in heavy] == canceled


def test_page_and_bands_choose_what_is_read(api, small_photo):
    rgb = segfuse.read_image(small_photo)
    file = io.BytesIO()
    tifffile.imwrite(file, np.stack([rgb[::-1], rgb]), photometric="rgb")
    assert "page" in problem(api.send_image(file.getvalue()), 422)
    job = api.submit(file.getvalue(), page=1, bands=[2, 1, 0])
    np.testing.assert_array_equal(api.labels(job), segfuse.segment(rgb[..., ::-1]).labels)


def test_an_evaluation_gives_the_librarys_scores(api, expected):
    truths = [expected.labels[::-1], expected.labels // 2]
    files = [("labels", ("mine.png", encode_png(expected.labels)))]
    files += [("truths", ("theirs.png", encode_png(truth))) for truth in truths]
    job = api.post("/v1/evaluations", files=files, headers=WAIT).json()
    assert job["result"] == pytest.approx(segfuse.evaluate(expected.labels, truths).to_dict())
    problem(api.get(job["links"]["self"] + "/labels.png"), 404)

    files.append(("truths", ("odd.png", encode_png(expected.labels[:9]))))
    detail = problem(api.post("/v1/evaluations", files=files), 422)
    assert "mine.png" in detail
    assert "odd.png" in detail


def test_a_bsds_file_brings_all_its_truths(api, data):
    mat = min((data / "BSDS500").rglob("*.mat"))
    truths = segfuse.read_truths(mat)
    files = {"labels": encode_png(truths[0]), "truths": mat.read_bytes()}
    job = api.post("/v1/evaluations", files=files, headers=WAIT).json()
    assert job["result"] == pytest.approx(segfuse.evaluate(files["labels"], [mat]).to_dict())


def test_bad_requests_are_explained_and_make_no_job(api, small_photo):
    before = api.get("/v1/jobs").json()
    url, image = "/v1/segmentations", ("a.jpg", small_photo)
    for answer, cause in [
        (api.post(url, files={"image": ("notes.txt", b"not an image")}), "notes.txt"),
        (api.send_image(small_photo[:-900]), "cut short"),
        (api.send_image(b""), "no image"),
        (api.post(url, files={"photo": image}), "'image'"),
        (api.post(url, files=[("image", image), ("image", image)]), "2 files"),
        (api.post(url, files={"image": image, "mask": image}), "'mask'"),
        (api.post(url, files={"image": image}, data={"alpah": "1"}), "'alpah'"),
        (api.send_image(small_photo, method="fmbfm", alpha=2), "alpha"),
        (api.send_image(small_photo, method="magic"), "fmbfm"),
        (api.send_image(small_photo, working_size=100_000), "working_size"),
        (api.send_image(small_photo, threads=8), "'threads'"),
        (api.post("/v1/evaluations", content=small_photo), "multipart"),
        (api.get("/v1/jobs", params={"state": "failed"}), "'state'"),
    ]:
        assert cause in problem(answer, 422)
    assert api.get("/v1/jobs").json() == before


def test_unknown_things_are_problems_too(api, job):
    for path in ("/v1/jobs/" + "0" * 32, job["links"]["self"] + ":parts", "/v1/nothing"):
        problem(api.get(path), 404)
    problem(api.put("/v1/jobs"), 405)
    assert "'size'" in problem(api.get(job["links"]["labels.png"], params={"size": 2}), 422)


def test_a_files_name_stays_text(api, small_photo):
    body = (
        b'--b\r\nContent-Disposition: form-data; name="image"; '
        b"filename*=UTF-8''..%2Fcaf%C3%A9%22%0D%0AX-Evil%3A%201%3B.jpg\r\n\r\n"
    )
    headers = WAIT | {"Content-Type": "multipart/form-data; boundary=b"}
    body += small_photo + b"\r\n--b--\r\n"
    job = api.post("/v1/segmentations", content=body, headers=headers).json()
    assert job["inputs"][0]["name"] == '../café"\r\nX-Evil: 1;.jpg'
    assert api.get(job["links"]["labels.png"]).headers["Content-Disposition"] == (
        'inline; filename="caf__X-Evil__1_.labels.png"; '
        "filename*=UTF-8''caf%C3%A9%22X-Evil%3A%201%3B.labels.png"
    )


def test_a_large_image_in_a_short_file_is_read(api):
    file = io.BytesIO()
    Image.new("L", (2600, 1800), 90).save(file, "PNG")
    labels = api.labels(api.submit(file.getvalue()))
    assert labels.shape == (1800, 2600)
    assert (labels == 1).all()


def test_methods_are_listed_with_their_schemas(api):
    methods = {method["name"]: method for method in api.get("/v1/methods").json()["methods"]}
    assert methods["fmbfm"]["options"]["properties"]["alpha"]["default"] == 0.86
    assert sum(method["default"] for method in methods.values()) == 1


def test_metrics_add_up_over_processes(api, small_photo):
    names = (
        'segfuse_jobs_ended_total{kind="segmentation",status="succeeded"}',
        'segfuse_stage_seconds_count{stage="ensemble"}',
        'segfuse_stage_seconds_bucket{le="+Inf",stage="queued"}',
    )
    until(lambda: api.metric("segfuse_redis_reserved_bytes") == 0)
    before = [api.metric(name) for name in names]
    for job in [api.submit(small_photo) for _ in range(4)]:
        api.ended(job)
    assert [api.metric(name) - 4 for name in names] == before
    assert api.get("/readyz").json() == {"status": "ok", "workers": 1}


def test_logs_are_json_and_carry_the_job_id_but_no_secret(service, api, job):
    assert api.process.await_event("job accepted", job_id=job["id"])
    assert service.pool.await_event("job succeeded", job_id=job["id"])
    for process in (api.process, service.pool):
        text = process.log.read_text()
        assert all("event" in json.loads(line) for line in text.splitlines())
        assert PASSWORD not in text


def test_the_reference_page_needs_no_other_site(api):
    page = api.get("/docs").text
    assert "://" not in page
    assert api.get("/swagger/js/swagger-ui-bundle.js").status_code == 200


def test_the_api_never_loads_numba(service, job):
    script = f"""
import sys
from segfuse_api.app import create_app
from segfuse_shared.settings import Settings
client = create_app(Settings()).test_client()
for name in {list(segmentation_outputs(has_hierarchy=False))}:
    assert client.get("{job["links"]["self"]}/" + name).status_code == 200
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], env=environment(**service.settings), check=True)
