"""A finished job's hierarchy, cut on download."""

import numpy as np
import pytest

import segfuse
from segfuse.io import encode_png
from segfuse.outputs import SEGMENTATION_OUTPUTS
from tests.cluster import WAIT, photo_of_width, problem
from tests.hierarchies import cut_document

IMAGE = photo_of_width(240)


@pytest.fixture(scope="module")
def expected():
    return segfuse.segment(segfuse.read_image(IMAGE), "hierarchy")


@pytest.fixture(scope="module")
def job(api):
    return api.ended(api.submit(IMAGE, method="hierarchy"))


def test_the_job_has_the_librarys_result(api, job, expected):
    np.testing.assert_array_equal(api.labels(job), expected.labels)
    assert job["result"]["leaf_count"] == expected.cut(level=0).max()
    assert [member["weight"] for member in job["result"]["members"]] == list(expected.weights)


@pytest.mark.parametrize("cut", [{}, {"regions": 7}, {"level": 0.2}, {"regions": 10**6}], ids=str)
def test_each_download_is_what_the_library_saves_for_that_cut(api, job, expected, cut, tmp_path):
    newest, image = api.get("/v1/jobs").json()["jobs"][0], segfuse.read_image(IMAGE)
    for name in SEGMENTATION_OUTPUTS:
        segfuse.save(tmp_path / name, expected, image, image_name="image", **cut)
        answer = api.get(job["links"][name], params=cut)
        assert answer.content == (tmp_path / name).read_bytes(), name
    assert api.get("/v1/jobs").json()["jobs"][0]["id"] == newest["id"]
    assert api.job(job) == job


def test_a_client_can_cut_by_itself(api, job):
    document = api.get(job["links"]["hierarchy.json"]).json()
    for level in (0, np.median(document["heights"]), document["heights"][0], 1):
        served = api.get(job["links"]["labels.png"], params={"level": float(level)}).content
        np.testing.assert_array_equal(cut_document(document, level), segfuse.read_labels(served))


def test_a_cut_is_an_option_too_and_fusing_again_replaces_it(api, expected):
    job = api.ended(api.submit(IMAGE, method="hierarchy", regions=5))
    np.testing.assert_array_equal(api.labels(job), expected.cut(regions=5))
    again = api.post(job["links"]["fuse"], params={"level": 0.1}).json()
    np.testing.assert_array_equal(api.labels(again), expected.cut(level=0.1))
    assert api.post(job["links"]["fuse"]).json()["options"] == job["options"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("regions=3&level=0.5", "only one"),
        ("regions=0", "regions='0'"),
        ("regions=2.5", "regions='2.5'"),
        ("regions=2&regions=3", "regions='2,3'"),
        ("level=1.5", "level='1.5'"),
        ("level=nan", "level='nan'"),
        ("region=3", "unknown option 'region': the options are regions, level"),
    ],
)
def test_a_wrong_cut_is_explained(api, job, query, cause):
    assert cause in problem(api.get(f"{job['links']['labels.png']}?{query}"), 422)


def test_a_fusion_has_no_cuts(api, expected):
    files = [("maps", encode_png(expected.labels))] * 2
    link = api.post("/v1/fusions", files=files, headers=WAIT).json()["links"]["labels.png"]
    assert "one level of detail" in problem(api.get(link, params={"level": 0.5}), 422)
