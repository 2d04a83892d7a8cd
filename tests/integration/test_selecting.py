"""Selecting and refining over HTTP and by the clients: the masks are the library's."""

import asyncio
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import segfuse
from segfuse.io import encode_array, encode_png
from segfuse_client import AsyncClient, Client, InputError, NotFoundError
from segfuse_shared.jobs import FORMAT
from tests.cluster import PHOTO, WAIT, photo_of_width, problem, until
from tests.files import saved

IMAGE = segfuse.read_image(PHOTO)
CLICKS = {"include": [(230, 110), (230.5, 190)], "exclude": [(130, 220)]}
BOXES = [(135, 12, 200, 245), (255.5, 50, 90, 220), (-20, -20, 150, 100)]
SCRIBBLES = np.zeros(IMAGE.shape[:2], np.uint8)
SCRIBBLES[60:200, 230], SCRIBBLES[270, 100:350] = 1, 2


@pytest.fixture(scope="module")
def result():
    return segfuse.segment(IMAGE)


@pytest.fixture(scope="module")
def path(api):
    return api.submit(PHOTO.read_bytes(), headers=WAIT, expect_prompts=True)["links"]["self"]


@pytest.fixture(scope="module")
def remote(api):
    with Client(str(api.base_url), trust_env=False) as client:
        yield client.segment(PHOTO)


def picture(answer):
    return np.asarray(Image.open(io.BytesIO(answer.raise_for_status().content)))


def has_selector(service, job):
    return b"selector" in service.redis.hget(f"segfuse:job:{job['id']}", "spans")


def drawings(service):
    return len(service.pool.events("job started", kind="drawing"))


def test_the_api_answers_a_prompt_by_itself_however_it_is_sent(service, api, path, result):
    before, wanted = drawings(service), result.select(**CLICKS)
    text = {"include": "230,110;230.5,190", "exclude": "130,220"}
    for answer in (
        api.get(f"{path}/mask.png", params=text),
        api.get(f"{path}/mask.png?include=230,110&include=230.5,190&exclude=130,220&box="),
        api.post(f"{path}/mask.png", data=text),
        api.post(f"{path}/mask.png", json=CLICKS),
        api.post(f"{path}/mask.png", json={"objects": [CLICKS]}),
    ):
        assert_array_equal(picture(answer), 255 * wanted)
    cutout = picture(api.get(f"{path}/cutout.png", params=text))
    assert_array_equal(
        cutout, np.dstack([IMAGE, np.full_like(wanted, 255, int)]) * wanted[..., None]
    )

    answer = api.post(f"{path}/mask.png", files={"scribbles": encode_png(SCRIBBLES)})
    assert_array_equal(picture(answer) > 0, result.select(scribbles=SCRIBBLES))
    assert drawings(service) == before
    for pid in api.process.family():
        assert "llvmlite" not in Path(f"/proc/{pid}/maps").read_text()


def test_an_idle_worker_adds_the_selector_unless_no_prompt_is_expected(service, api, small_photo):
    spared = api.submit(small_photo, headers=WAIT, expect_prompts=False)
    answered = api.get(api.send_image(small_photo, output="labels.png").headers["Location"]).json()
    job = api.submit(small_photo, headers=WAIT)
    until(lambda: has_selector(service, job))
    assert not has_selector(service, spared)
    assert not has_selector(service, answered)


def test_a_busy_worker_leaves_the_selector_to_the_first_prompt(service, api, result):
    service.redis.hset("segfuse:job:later", mapping={"status": "queued", "format": FORMAT + 1})
    service.redis.zadd("segfuse:queued:light", {"later": 0})  # a job that stays in the queue
    try:
        job = api.submit(PHOTO.read_bytes(), headers=WAIT)
        api.submit(PHOTO.read_bytes(), headers=WAIT)
    finally:
        service.redis.zrem("segfuse:queued:light", "later")
        service.redis.delete("segfuse:job:later")
    assert not has_selector(service, job)
    before = drawings(service)
    for point in ((230, 110), (130, 220)):
        answer = api.post(job["links"]["mask"], json={"include": [point]})
        assert_array_equal(picture(answer) > 0, result.select(include=[point]))
    assert drawings(service) == before + 1
    assert api.job(job) == job


def test_a_worker_answers_many_boxes_and_a_large_cutout(service, api, path, result):
    before, boxes = drawings(service), [(x, 40, 90, 120) for x in range(0, 400, 10)]
    answer = api.get(f"{path}/objects.json", params={"box": [f"{x},40,90,120" for x, *_ in boxes]})
    masks = [mask.decode() for mask in segfuse.read_masks(answer.raise_for_status().content)]
    assert_array_equal(masks, [result.select(box=box) for box in boxes])

    large, scribbles = photo_of_width(1800), np.zeros((1200, 1800), np.uint8)
    scribbles[300:600, 860] = 1
    link = api.submit(large, headers=WAIT)["links"]["cutout"]
    for drawn in (scribbles, np.roll(scribbles, 700, axis=1)):
        alpha = picture(api.post(link, files={"scribbles": encode_png(drawn)}))[..., 3]
        wanted = segfuse.segment(segfuse.read_image(large)).select(scribbles=drawn)
        assert_array_equal(alpha > 0, wanted)
    assert drawings(service) == before + 3


def test_each_prompt_has_its_own_etag(api, path):
    first, second = (api.get(f"{path}/mask.png?include={x},9") for x in (9, 400))
    held = {"If-None-Match": first.headers["ETag"]}
    assert api.get(first.url, headers=held).status_code == 304
    assert api.get(second.url, headers=held).content == second.content


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({}, "say what to select"),
        ({"params": {"include": "500,3"}}, "outside the picture of 481x321"),
        ({"params": {"include": "nan,3"}}, "finite"),
        ({"params": {"box": "1,2,3,4;900,0,5,5"}}, "object 2: box"),
        ({"params": {"box": "1,2,3,4;5,6,7,8", "include": "1,1"}}, "points belong to one object"),
        ({"params": {"regions": 4}}, "regions"),
        ({"json": {"objects": [{"bbox": [1, 2, 3, 4]}]}}, "bbox"),
        ({"json": {"objects": "all"}}, "a list of prompts"),
        ({"files": {"scribbles": b"no picture"}}, "scribbles"),
        ({"files": {"scribbles": encode_png(SCRIBBLES[:9])}}, "one value for each pixel"),
    ],
)
def test_a_bad_prompt_is_explained(api, path, request_, cause):
    assert cause in problem(api.post(f"{path}/mask.png", **request_), 422)


def test_too_many_objects_and_jobs_without_a_hierarchy_are_refused(api, path, small_photo):
    answer = api.post(f"{path}/objects.json", json={"box": [[0, 0, 9, 9]] * 1001})
    assert "1,000 at a time" in problem(answer, 413)
    job = api.submit(small_photo, headers=WAIT, method="fastcon")
    assert "mask" not in job["links"]
    answer = api.get(f"{job['links']['self']}/mask.png?include=1,1")
    assert "use the method hierarchy" in problem(answer, 404)


def test_a_mask_is_refined_into_its_own_form(api, path, result):
    coarse = result.cut(regions=4)[::8, ::8] == 2
    grey = saved(np.uint8(coarse) * 255, "PNG")
    assert_array_equal(
        picture(api.post(f"{path}/refined.png", content=grey)), 255 * result.refine(coarse)
    )
    answer = api.post(f"{path}/refined.png", files={"mask": encode_png(3 * coarse)})
    assert Image.open(io.BytesIO(answer.content)).mode == "P"
    assert_array_equal(picture(answer), 3 * result.refine(coarse))

    stack = encode_array(np.float32([coarse, ~coarse]))
    assert "refined.npy" in problem(api.post(f"{path}/refined.png", content=stack), 422)
    assert "the mask" in problem(api.post(f"{path}/refined.npy", content=stack[:200]), 422)


def test_a_mask_of_many_classes_is_drawn_apart_from_light_jobs(service, api, path):
    def queue_of(classes):
        mask = encode_array(np.full((classes, 2, 3), 1 / classes, np.float32))
        assert api.post(f"{path}/refined.npy", content=mask).status_code == 200
        latest = service.pool.events("job started", kind="drawing")[-1]["job_id"]
        return service.redis.hget(f"segfuse:job:{latest}", "queue")

    assert (queue_of(4), queue_of(160)) == (b"light", b"draw")


def test_the_client_selects_as_the_library_does(remote, result, tmp_path):
    as_arrays = {name: np.array(points, np.float32) for name, points in CLICKS.items()}
    for prompt in (
        as_arrays,
        {"box": BOXES[1]},
        {"scribbles": SCRIBBLES, "box": BOXES[0], **CLICKS},
    ):
        mask = remote.select(**prompt)
        assert_array_equal(mask, result.select(**prompt), strict=True)
    masks = remote.select_boxes(np.array(BOXES))
    assert_array_equal([m.decode() for m in masks], [result.select(box=box) for box in BOXES])
    assert remote.select_boxes([]) == []

    named = [{"box": BOXES[0], "name": "cup", "score": np.float32(0.5)}]
    document = json.loads(remote.job.download("objects.json", objects=named))
    assert (document["categories"][0]["name"], document["annotations"][0]["score"]) == ("cup", 0.5)
    assert_array_equal(pickle.loads(pickle.dumps(remote)).labels, result.labels)
    with pytest.raises(InputError, match="outside the picture"):
        remote.select(include=[(999, 0)])
    with pytest.raises(InputError, match="takes no prompt"):
        remote.job.download("labels.png", box=BOXES[0])


def test_the_client_refines_as_the_library_does(remote, result):
    classes = result.cut(regions=4)[::8, ::8]
    ramp = np.indices(classes.shape).sum(axis=0) * 2
    soft = np.float32(classes[..., None] == [1, 2, 3, 4]) * 0.6 + 0.1
    for mask in (classes == 2, classes * 70_000, np.uint8(ramp), ramp, soft, soft[..., 1]):
        assert_array_equal(remote.refine(mask), result.refine(mask), strict=True)


def test_the_async_client_has_the_same_calls_and_leaves_no_job(api, result):
    async def use():
        async with AsyncClient(str(api.base_url), trust_env=False) as client:
            remote = await client.segment(PHOTO, regions=3)
            assert_array_equal(await remote.select(**CLICKS), result.select(**CLICKS))
            superpixels = await remote.superpixels(700, compactness=3)
            assert_array_equal(superpixels, result.superpixels(700, compactness=3), strict=True)
            assert api.get("/v1/jobs").json()["jobs"][0]["id"] == remote.job.id
            await remote.job.delete()
            with pytest.raises(NotFoundError):
                await remote.select(**CLICKS)

    asyncio.run(use())


def test_fewer_regions_than_were_asked_for_are_not_silent(remote, caplog):
    remote.job.download("labels.png", regions=20)
    assert not caplog.messages
    remote.job.download("labels.png", regions=9000)
    remote.job.fuse_again(regions=9000).result()
    assert ["not 9,000" in message for message in caplog.messages] == [True, True]
