"""`POST /v1/fusions`, and the methods that came with it, on a real service."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse import Mask
from segfuse.fusion import CRITERIA
from segfuse.io import encode_png
from segfuse.io.label_writers import encode_tiff
from segfuse.outputs import CONSENSUS_OUTPUTS, consensus_outputs
from segfuse_client import Client, map_files
from tests.cluster import WAIT
from tests.files import tiff
from tests.maps import mosaic
from tests.unit.fusing.test_files import AFFINE, VOLUMES, nifti
from tests.unit.fusing.test_properties import raters

MAPS = [mosaic(np.random.default_rng(seed), (60, 80)) for seed in range(3)]
FILES = {f"{name}.png": encode_png(labels) for name, labels in zip("a测c", MAPS, strict=True)}


def send(api, files, headers=WAIT, **options):
    form = [("maps", file) for file in files.items()]
    return api.post("/v1/fusions", files=form, data=options, headers=headers)


def written(path, labels):
    path.write_bytes(tiff(labels))
    return path


def masks(count, side):
    """Each covers the left half."""
    return json.dumps([{"size": [side, side], "counts": [0, side**2 // 2, side**2 // 2]}] * count)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_file_is_the_librarys(api, criterion):
    options = {"criterion": criterion, "weights": "1,1.5,1", "void": "7"}
    job = send(api, FILES, **options).json()
    expected = segfuse.fuse(FILES.values(), names=list(FILES), **options)
    assert job["result"]["inputs"] == expected.report["inputs"]
    assert job["result"]["disputed"][0]["label"] == expected.regions[0].label
    for name, output in consensus_outputs(False, expected.classes is not None, False).items():
        answer = api.get(job["links"][name])
        assert answer.content == output.render(expected)
        assert f"consensus.{name}" in answer.headers["Content-Disposition"]


def test_a_kind_has_only_its_own_files(api, small_photo):
    fusion, segmentation = send(api, FILES).json(), api.submit(small_photo, headers=WAIT)
    for job, name in (
        (fusion, "overlay.png"),
        (fusion, "members/0.png"),
        (segmentation, "report.json"),
    ):
        assert api.get(f"{job['links']['self']}/{name}").status_code == 404


def test_a_stack_of_masks_may_stand_alone(api):
    labels = api.labels(send(api, {"sam.json": masks(2, 4).encode()}).json())
    assert labels.tolist() == [[1, 1, 0, 0]] * 4


def test_ids_that_png_cannot_hold_are_in_the_other_files(api):
    job = send(api, dict.fromkeys("ab", encode_tiff(MAPS[0] - 1))).json()
    assert_array_equal(api.labels(job), MAPS[0] - 1)
    assert "write TIFF or .npy" in api.get(job["links"]["labels.png"]).json()["detail"]


def test_bad_or_excessive_maps_make_no_job(api_with):
    api = api_with(max_maps=3, max_job_pixels=10_000)
    two = dict(list(FILES.items())[:2])
    for files, options, status, message in [
        ({"a.png": FILES["a.png"]}, {}, 422, "a.png is the only map"),
        ({"a": FILES["a.png"], "b": encode_png(MAPS[0].T)}, {}, 422, "a is 80x60 pixels but b is"),
        ({"a": FILES["a.png"], "b": b"nonsense"}, {}, 422, "b: "),
        (two, {"weights": "1,2,3"}, 422, "3 weights for 2 maps"),
        (two, {"alpha": "0.5"}, 422, "unknown option 'alpha'"),
        (FILES, {}, 413, "SEGFUSE_MAX_JOB_PIXELS"),
        (dict.fromkeys("abcd", encode_png(MAPS[0][:5])), {}, 413, "SEGFUSE_MAX_MAPS"),
        ({"sam.json": masks(40, 100).encode()}, {}, 413, "the masks cover more than"),
    ]:
        answer = send(api, files, None, **options)
        assert (answer.status_code, message in answer.json()["detail"]) == (status, True), message
    assert api.get("/v1/jobs").json()["jobs"] == []


@pytest.mark.parametrize("method", ["nmf", "fastcon"])
def test_a_factorisation_can_be_fused_again_with_another_count(api, small_photo, method):
    job = api.submit(small_photo, headers=WAIT, method=method)
    again = api.post(job["links"]["fuse"], params={"clusters": 3}).json()
    image = segfuse.read_image(small_photo)
    assert_array_equal(api.labels(job), segfuse.segment(image, method).labels)
    assert_array_equal(api.labels(again), segfuse.segment(image, method, clusters=3).labels)


def test_volumes_keep_their_place_over_http_and_have_their_own_files(api, tmp_path):
    paths = [nifti(tmp_path / f"{n}.nii.gz", each) for n, each in enumerate(VOLUMES)]
    job = send(api, {path.name: path.read_bytes() for path in paths}, criterion="staple").json()
    expected = segfuse.fuse(paths, "staple", names=[path.name for path in paths])
    assert (job["result"]["kind"], job["result"]["depth"]) == ("classes", len(VOLUMES[0]))
    for name, output in consensus_outputs(True, True, False).items():
        assert api.get(job["links"][name]).content == output.render(expected), name
    assert "labels.nii.gz" in api.get(f"{job['links']['self']}/labels.png").json()["detail"]

    moved = nifti(tmp_path / "moved.nii", VOLUMES[0], 2 * AFFINE - np.diag([0, 0, 0, 1]))
    refusal = send(api, {path.name: path.read_bytes() for path in (paths[0], moved)})
    assert refusal.status_code == 422
    assert "resample them to one grid" in refusal.json()["detail"]


def test_the_client_sends_every_kind_as_the_library_takes_it(api, tmp_path, monkeypatch):
    monkeypatch.setattr(map_files, "LARGE_BYTES", 1000)
    soft = raters("probabilities", 0, 3)
    cases = [
        ([nifti(tmp_path / f"{n}.nii", each) for n, each in enumerate(VOLUMES)], {}),
        ([written(tmp_path / f"{n}.tif", each) for n, each in enumerate(VOLUMES)], {}),
        ([each > 0 for each in VOLUMES], {"quorum": 3}),
        ([np.ma.masked_equal(each, 2) for each in VOLUMES], {}),
        ([np.array([1 - each, each]) for each in soft], {"weights": [1, 2, 1]}),
        (soft, {"image": (255 * soft[0]).astype(np.uint8)}),
        ([[], [Mask.of(soft[0] > 0)], np.array(soft) > 0.9], {"kind": "instances"}),
    ]
    with Client(str(api.base_url)) as client:
        for maps, options in cases:
            found, expected = client.fuse(maps, **options), segfuse.fuse(maps, **options)
            assert (found.kind, found.regions) == (expected.kind, expected.regions)
            assert_array_equal(found.probabilities, expected.probabilities)
            for name in ("labels.tif", "disagreement.npy"):
                assert CONSENSUS_OUTPUTS[name].render(found) == found.job.download(name)
            assert_array_equal(found.labels, expected.labels)
        assert client.fuse(soft, image=soft[0]).job.download("overlay.png")

        options = {"kind": "classes", "void": 3, "spacing": (2, 1, 1)}
        scores = client.evaluate(*VOLUMES[:2], **options)
        assert scores.hd95 == segfuse.evaluate(*VOLUMES[:2], **options).hd95 > 0
