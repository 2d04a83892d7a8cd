"""Fusing, reviewing and scoring data sets on a real service, by HTTP and by the client."""

import asyncio
import base64
import io
import json
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

import segfuse
from segfuse import InputError
from segfuse.data_sets import packing
from segfuse.io import FORMATS, encode_data_set, read_data_sets
from segfuse_client import AsyncClient, Client
from tests.cluster import WAIT, Cluster, problem, until
from tests.data_sets import HEIGHT, WIDTH, as_file, box, document, scenes

RATERS = {f"input {n}": as_file(document(scenes(0, 120, noise_seed=n), "abc")) for n in range(3)}
MANY = {f"input {n}": as_file(document(scenes(0, 600, noise_seed=n))) for n in range(3)}
FEW = [as_file(document(scenes(1, 4, noise_seed=n), "abc")) for n in range(3)]


def send(api, inputs, images=(), headers=WAIT, **options):
    form = [("inputs", each) for each in dict(inputs).items()]
    form += [("images", each) for each in dict(images).items()]
    return api.post("/v1/data-set-fusions", files=form, data=options, headers=headers)


def photo(grey, format="PNG"):
    Image.new("L", (WIDTH, HEIGHT), grey).save(file := io.BytesIO(), format)
    return file.getvalue()


@pytest.fixture(scope="module")
def expected():
    return segfuse.fuse_data_sets(RATERS.values(), weights=[1, 1.5, 1])


@pytest.fixture(scope="module")
def job(api):
    return send(api, RATERS, weights="1,1.5,1").json()


@pytest.fixture
def client(api):
    with Client(str(api.base_url), trust_env=False) as client:
        yield client


def test_a_data_set_is_spread_and_every_file_is_the_librarys(api, job, expected):
    files = expected.files()
    assert job["tasks"] == {"done": 3, "total": 3}
    assert job["result"]["raters"] == expected.raters
    assert dict(packing.unzipped(api.get(job["links"]["consensus.zip"]).content)) == files
    for name in ("consensus.report.json", "summary.csv", "raters.csv"):
        assert api.get(job["links"][name]).content == files[name]
    answer = api.get(job["links"]["annotations"])
    assert answer.content == files["consensus.coco.json"]
    assert 'filename="consensus.coco.json"' in answer.headers["Content-Disposition"]
    assert api.get(answer.url, headers={"If-None-Match": answer.headers["ETag"]}).status_code == 304


def test_the_ranking_leads_to_each_images_review(api, job, expected):
    page = api.get(job["links"]["ranking.json"], params={"start": 5, "limit": 20}).json()
    assert page["total"] == 120
    for row, own in zip(page["images"], expected.ranking[5:25], strict=True):
        assert row == own | {"number": row["number"], "has_photo": False, "photo_error": None}
        shown = api.get(job["links"]["image"].format(n=row["number"])).json()
        assert shown == {"number": row["number"]} | expected.review(row["image"])
    assert "0 to 119" in problem(api.get(job["links"]["image"].format(n=120)), 404)
    assert "no photo" in problem(api.get(job["links"]["photo"].format(n=0)), 404)
    assert "consensus.zip" in problem(api.get(f"{job['links']['self']}/report.json"), 404)


def test_a_download_has_the_decisions_in_any_format(api, job, expected):
    name = expected.ranking[0]["image"]
    decisions = [{"image": name, "object": 0, "rater": f"input {n}"} for n in (0, 2)]
    url, body = job["links"]["annotations"], {"decisions": decisions}
    answer = api.post(url, params={"format": "cvat"}, json=body)
    assert answer.content == expected.take(name, 0, "input 2").files("cvat")["consensus.cvat.xml"]
    assert answer.content != api.get(url, params={"format": "cvat"}).content
    assert "data.yaml" in dict(packing.unzipped(api.get(url, params={"format": "yolo"}).content))

    for wrong, message in ({"rater": "x"}, "did not have"), ({"object": "0"}, "0.object"):
        assert message in problem(api.post(url, json={"decisions": [decisions[0] | wrong]}), 422)


def test_photos_come_as_files_in_zips_and_within_labelmes_files(api):
    labelme = encode_data_set(*read_data_sets(FEW[0]), "labelme")
    embedded = {"imageData": base64.b64encode(photo(30)).decode()}
    labelme["2.json"] = as_file(json.loads(labelme["2.json"]) | embedded)
    zipped = packing.zip_of([("all/1.tif", photo(20, "TIFF")), ("all/3.jpg", b"damaged")])
    inputs = {"ann": packing.zip_of(labelme.items()), "bo": FEW[1]}
    job = send(api, inputs, {"0.png": photo(10), "photos.zip": zipped}).json()
    answers = [api.get(job["links"]["photo"].format(n=n)) for n in range(4)]
    greys = [Image.open(io.BytesIO(each.content)).getpixel((5, 5))[0] for each in answers[:3]]
    assert (greys, answers[3].status_code, job["result"]["photo_count"]) == ([10, 20, 30], 404, 3)


def test_a_photo_that_cannot_be_read_is_named_and_costs_nothing_else(api):
    cut = packing.zip_of([("1.png", photo(20))]).replace(b"IDAT", b"idat")  # so its checksum fails
    images = {"0.png": photo(10)[:50], "photos.zip": cut, "2.png": photo(30)}
    job = send(api, zip("abc", FEW, strict=True), images).json()
    assert (job["result"]["photo_count"], job["result"]["photo_error_count"]) == (1, 2)
    rows = api.get(job["links"]["ranking.json"]).json()["images"]
    errors = {row["image"]: row["photo_error"] for row in rows if row["photo_error"]}
    assert errors.keys() == {"0.jpg", "1.jpg"}
    assert errors["1.jpg"].startswith("its photo: the file is damaged")


def test_a_bad_image_costs_no_other_and_any_name_can_be_shown(api, client):
    good, bad = (
        box(5, 5, 9, 9, "\ud800"),
        box(5, 5, 9, 9) | {"segmentation": [[0, 0, 1e9, 0, 5, 5]]},
    )
    inputs = [as_file(document({"a": [good], "b": [each]})) for each in (good, bad)]
    inputs.append(as_file(document({"a": [good | {"name": "\udfff"}]})))
    remote, local = client.fuse_data_sets(inputs), segfuse.fuse_data_sets(inputs)
    assert remote.ranking == local.ranking
    assert "input 1, object 0: a polygon is too long" in remote.review("b")["error"]
    assert remote.files() == local.files()
    assert api.get("/v1/jobs").status_code == 200


def test_what_cannot_be_a_data_set_makes_no_job(api_with):
    api, bomb = api_with(max_data_set_bytes=10**6), packing.zip_of([("a.json", bytes(10**7))])
    for inputs, images, status, message in [
        ({"a.png": photo(0)}, {}, 422, "a.png: expected COCO"),
        ({"a.zip": bomb[:-30]}, {}, 422, "a.zip: the file is damaged"),
        ({"a.zip": bomb}, {}, 413, "SEGFUSE_MAX_DATA_SET_BYTES"),
        ({"a.zip": bomb + packing.ENTRY_START * 10**6}, {}, 413, "at most 200,000 files"),
        (RATERS, {"notes.txt": b"1"}, 422, "notes.txt: expected a zip, or a photo"),
    ]:
        assert message in problem(send(api, inputs, images, headers={}), status)
    assert not api.get("/v1/jobs").json()["jobs"]


def test_what_only_a_worker_can_tell_fails_the_job(client):
    with pytest.raises(InputError, match="no image is in two inputs"):
        client.fuse_data_sets([as_file(document({name: []})) for name in "\ud800b"])
    with pytest.raises(InputError, match="input 1: not JSON"):
        client.fuse_data_sets([FEW[0], FEW[1][:-9]])


def test_a_killed_worker_costs_only_its_task_also_with_the_files_in_redis(tmp_path):
    with Cluster(tmp_path, blobs="redis", lease=1) as cluster:
        api, worker = cluster.api(), cluster.worker()
        job = send(api, MANY, headers={}).json()
        until(lambda: (api.job(job)["tasks"] or {}).get("done"))
        worker.kill()
        assert api.job(job)["status"] == "running"
        cluster.worker()
        fused = api.get(api.ended(job)["links"]["annotations"]).content
    assert fused == segfuse.fuse_data_sets(MANY.values()).files()["consensus.coco.json"]


def test_a_canceled_job_ends_with_its_tasks_and_leaves_no_file_once_deleted(service, api):
    job = send(api, MANY, headers={}).json()
    until(lambda: api.job(job)["tasks"])
    assert api.post(job["links"]["cancel"]).json()["status"] == "canceled"
    assert api.get(f"{job['links']['self']}/ranking.json").status_code == 409
    api.delete(job["links"]["self"])
    until(lambda: not any(job["id"] in path for path in service.stored_blobs()))


@pytest.mark.parametrize("format", FORMATS)
def test_the_client_sends_what_lies_around_an_export(client, format, tmp_path):
    inputs = []
    for rater, file in enumerate(FEW):
        folder = tmp_path / str(rater) / ("labels" if format == "yolo" else "")
        for path, content in encode_data_set(*read_data_sets(file, name="a"), format).items():
            segfuse.io.write_atomically(folder / path, content)
        if format == "yolo":
            shutil.move(folder / "data.yaml", folder.parent)
            for image in range(4):
                segfuse.io.write_atomically(folder.parent / "images" / f"{image}.png", photo(0))
        inputs.append(folder / "a.panoptic.json" if rater and "panoptic" in format else folder)
    remote = client.fuse_data_sets(inputs)
    assert remote.files() == segfuse.fuse_data_sets(inputs).files()
    assert remote.job.state.result["photo_count"] == 0


def test_the_clients_result_is_the_librarys(api, client, job, expected, tmp_path):
    remote, name = client.job(job["id"]).result(), expected.ranking[0]["image"]
    taken, own = (each.take(name, 1, "input 0") for each in (remote, expected))
    for field in ("summary", "raters", "ranking", "report", "decisions"):
        assert getattr(taken, field) == getattr(own, field)
    assert [each.objects for each in remote.images.values()] == [
        each.objects for each in expected.images.values()
    ]
    assert taken.review(name) == own.review(name)
    taken.save(tmp_path, "labelme")
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == own.files("labelme")


def test_the_asynchronous_client_fuses_with_photos_and_scores(api, tmp_path):
    (tmp_path / "1.jpg").write_bytes(photo(9, "JPEG"))

    async def run():
        async with AsyncClient(str(api.base_url), trust_env=False) as client:
            consensus = await client.fuse_data_sets(FEW, images=tmp_path.glob("*"), quorum=3)
            assert consensus.job.state.result["photo_count"] == 1
            fused = (await consensus.files())["consensus.coco.json"]
            return fused, await client.evaluate_data_set(fused, FEW[0], iou_threshold=0.7)

    fused, scores = asyncio.run(run())
    assert fused == segfuse.fuse_data_sets(FEW, quorum=3).files()["consensus.coco.json"]
    assert scores == segfuse.evaluate_data_set(fused, FEW[0], iou_threshold=0.7)


def test_folders_of_label_maps_are_scored(api, client, tmp_path):
    for folder, ids in ("mine", [0, 1, 1, 2]), ("true", [0, 0, 1, 2]):
        segfuse.write_labels(tmp_path / folder / "more" / "a.png", np.array([ids]))
    folders = tmp_path / "mine", tmp_path / "true"
    scores = client.evaluate_data_set(*folders, kind="classes")
    assert scores == segfuse.evaluate_data_set(*folders, kind="classes")

    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for path in "a.png", "../../b.png":
            archive.writestr(path, (folders[0] / "more" / "a.png").read_bytes())
    form = dict.fromkeys(("results", "truth"), file.getvalue())
    job = api.post("/v1/data-set-evaluations", files=form, headers=WAIT).json()
    assert job["result"]["image_count"] == 2
