"""The Python client against a whole service: it gives what the library gives."""

import itertools
import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from segfuse import Limits, Mask
from segfuse.image import Picture
from segfuse.inputs import each_input
from segfuse_client import Client, InputError, LimitError, NotFoundError, OptionError, uploads
from tests.files import blank_png, ground_truth, saved, scene, tiff
from tests.maps import voronoi, warped

IMAGE = scene()
HOLE = np.indices(IMAGE.shape[:2]).sum(axis=0) < 20
QUICK = {"method": "fastcon"}


@pytest.fixture(scope="module")
def client(api):
    with Client(str(api.base_url), trust_env=False) as client:
        yield client


@cache
def drawings():
    random = np.random.default_rng(0)
    truth = voronoi(random, (40, 60), 6)
    return [warped(random, truth, 1.5) for _ in range(3)]


def test_importing_it_loads_neither_kernels_nor_the_service():
    code = "import sys, segfuse_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "httpx" in loaded
    assert not {"numba", "flask", "celery", "redis", "torch"} & set(loaded)


def test_a_segmentation_is_the_librarys_in_every_part(client):
    options = {"alpha": np.float32(0.7), "colour_spaces": ["lab", "rgb"], "soft_contours": False}
    result = client.segment(IMAGE, "fmbfm", **options)
    expected = segfuse.segment(IMAGE, "fmbfm", **options)
    assert result.job.state.options["alpha"] == float(options["alpha"])
    assert_array_equal(result.labels, expected.labels, strict=True)
    assert_allclose(result.boundaries, expected.boundaries, atol=0.51 / 255, strict=True)
    assert_array_equal(result.weights, expected.weights)
    assert result.energy == expected.energy
    for member, own in zip(result.members, expected.members, strict=True):
        assert member.name == own.name
        assert_array_equal(member.labels, own.labels)
    with pytest.raises(InputError, match="one level of detail"):
        result.cut(regions=2)


@pytest.mark.parametrize(
    "image",
    [
        IMAGE[::-1, ::2, 0],
        IMAGE.astype(np.uint16) * 3 + 20_000,
        np.where(HOLE[..., None], np.nan, IMAGE / 255),
        np.ma.masked_array(IMAGE[..., 1].astype(np.int16) - 100, HOLE),
        np.dstack([IMAGE[..., 0], ~HOLE * np.uint8(9)]),
    ],
    ids=["grey view", "16 bits", "NaN", "masked", "grey and alpha"],
)
def test_any_array_gets_the_librarys_labels(client, image):
    assert_array_equal(
        client.segment(image, **QUICK).labels, segfuse.segment(image, **QUICK).labels
    )


@pytest.mark.parametrize("name", ["cat.png", 'a "b"\n\u2028测.png', "\udcff.png"])
def test_paths_and_bytes_are_read_as_the_library_reads_them(client, tmp_path, name):
    (path := tmp_path / name).write_bytes(saved(IMAGE, "PNG"))
    expected, stages = segfuse.segment(IMAGE, **QUICK).labels, []
    for source in (path, str(path), bytearray(path.read_bytes())):
        result = client.segment(source, progress=lambda *now: stages.append(now), **QUICK)
        assert_array_equal(result.labels, expected)
        assert stages[-1] == ("succeeded", 1)


def test_pages_and_bands_pick_from_a_file(client):
    result = client.segment(tiff(np.stack([IMAGE // 9, IMAGE])), page=1, bands=[2], **QUICK)
    assert_array_equal(result.labels, segfuse.segment(IMAGE[..., 2], **QUICK).labels)


def test_a_hierarchy_is_cut_saved_and_pickled_after_its_job_is_gone(client, small_photo, tmp_path):
    image = segfuse.read_image(small_photo)
    result, expected = client.segment(image, "hierarchy"), segfuse.segment(image, "hierarchy")
    served = result.job.download("overlay.png", regions=3)
    result.job.delete()
    result.job.delete()
    with pytest.raises(NotFoundError, match="expired or been deleted"):
        result.job.download("labels.png")

    result = pickle.loads(pickle.dumps(result))
    assert_array_equal(result.labels, expected.labels)
    for cut in ({"regions": 1}, {"regions": 7}, {"level": 0}, {"level": 0.3}):
        assert_array_equal(result.cut(**cut), expected.cut(**cut), strict=True)
    segfuse.save(tmp_path / "overlay.png", result, image, regions=3)
    assert (tmp_path / "overlay.png").read_bytes() == served


def test_members_outlive_the_job_that_map_deletes_and_the_client(api, tmp_path):
    with Client(str(api.base_url), trust_env=False) as client:
        (result,) = client.map([IMAGE])
    expected = segfuse.segment(IMAGE)
    for member, own in zip(result.members, expected.members, strict=True):
        assert member.name == own.name
        assert_array_equal(member.labels, own.labels, strict=True)
    for name, each in {"remote": result, "local": expected}.items():
        segfuse.save(tmp_path / name, each, IMAGE, output="ensemble.png")
    assert (tmp_path / "remote").read_bytes() == (tmp_path / "local").read_bytes()


def test_a_job_is_followed_saved_found_again_and_fused_again(client, tmp_path):
    job = client.submit(IMAGE, "fmbfm", idempotency_key="order 66")
    states = list(job.events())
    assert states[-1].status == job.status == "succeeded"
    assert [state.progress for state in states] == sorted(state.progress for state in states)
    assert job.cancel().status == "succeeded"

    content = client.job(job.id).download("labels.png", tmp_path / "new" / "cat.png")
    assert (tmp_path / "new" / "cat.png").read_bytes() == content
    assert_array_equal(segfuse.read_labels(content), job.result().labels)
    assert client.submit(IMAGE, "fmbfm", idempotency_key="order 66").id == job.id
    assert next(client.jobs(status="succeeded", kind="segmentation")).id == job.id
    with pytest.raises(InputError, match=r"no file 'labels\.jpg'.*labels\.png"):
        job.download("labels.jpg")

    again = job.fuse_again(alpha=0.1).result()
    assert_array_equal(again.labels, segfuse.segment(IMAGE, "fmbfm", alpha=0.1).labels)


def stack():
    return drawings()[0] == np.arange(1, 5)[:, None, None]


@pytest.mark.parametrize(
    ("maps", "options"),
    [
        (drawings, {"weights": np.array([2, 1, 1.5]), "names": ["ann", "bo/é", "=cy"]}),
        (lambda: np.stack(drawings()).astype(np.uint8), {"criterion": "vote", "void": 2}),
        (lambda: (each.astype(np.int64) * 2**40 - 5 for each in drawings()), {}),
        (lambda: [drawings()[0].astype(float), drawings()[1] > 2, stack()], {}),
        (stack, {}),
        (lambda: list(map(Mask.of, stack())), {}),
    ],
    ids=["list", "array", "generator", "mixed", "stack", "masks"],
)
def test_a_consensus_is_the_librarys(client, maps, options):
    consensus, expected = client.fuse(maps(), **options), segfuse.fuse(maps(), **options)
    consensus.job.delete()
    assert_array_equal(consensus.labels, expected.labels, strict=True)
    assert_array_equal(consensus.disagreement, expected.disagreement, strict=True)
    assert_allclose(consensus.pairwise, expected.pairwise, atol=1e-4)
    assert consensus.regions == expected.regions
    assert json.dumps(consensus.report) == json.dumps(expected.report)


def test_files_and_arrays_are_fused_and_scored_together(client, tmp_path):
    first, second, third = drawings()
    paths = [tmp_path / "ann" / "1.png", tmp_path / "bo" / "1.png"]
    for path, labels in zip(paths, (first, second), strict=True):
        segfuse.write_labels(path, labels)
    consensus = client.fuse([*paths, third])
    assert consensus.names == ("ann/1.png", "bo/1.png", "map 2")
    assert_array_equal(consensus.labels, segfuse.fuse(drawings()).labels)

    expected = segfuse.evaluate(first, [second, third])
    for truths in ([paths[1], third], np.stack([second, third])):
        assert client.evaluate(paths[0], truths) == expected
    berkeley = ground_truth([second, third])
    assert client.evaluate(paths[0], berkeley) == segfuse.evaluate(paths[0], berkeley)
    assert client.evaluate(first, second) == segfuse.evaluate(first, second)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.segment("missing.jpg"), InputError, "missing.jpg: cannot open"),
        (lambda c: c.segment(b"no image"), InputError, "^image: "),
        (lambda c: c.segment(blank_png(20_000, 20_000)), LimitError, "past the limit"),
        (lambda c: c.segment(np.zeros((3, 9, 9))), InputError, "put the channels last"),
        (lambda c: c.segment(IMAGE, bands=0), InputError, "bands is for files"),
        (lambda c: c.segment(IMAGE, "fmbfm", alpha=2), InputError, "alpha='2'"),
        (lambda c: c.segment(IMAGE, "fmbfm", colour_spaces=[]), InputError, "is empty"),
        (lambda c: c.segment(IMAGE, alfa=1), InputError, "unknown option 'alfa'"),
        (lambda c: c.fuse([]), InputError, "there are no maps"),
        (lambda c: c.fuse(drawings()[0]), InputError, "map 0 is the only map"),
        (lambda c: c.fuse([HOLE, HOLE.T]), InputError, "map 0 is 64x48 pixels but map 1"),
        (lambda c: c.fuse([HOLE, HOLE], names=["a"]), InputError, "1 names for 2 maps"),
        (
            lambda c: c.evaluate(HOLE, [HOLE * 2.5]),
            InputError,
            "ground truth 1: .* neither whole ids",
        ),
        (lambda c: next(c.map("cat.jpg")), InputError, "takes many images"),
        (lambda c: next(c.map(IMAGE)), InputError, "takes many images"),
        (lambda c: next(c.map([IMAGE], idempotency_key="k")), OptionError, "names one job"),
        (lambda c: c.job("../methods"), NotFoundError, "."),
    ],
)
def test_bad_input_raises_a_typed_error_that_names_the_cause(client, call, error, message):
    with pytest.raises(error, match=message):
        call(client)


def test_map_keeps_the_order_reads_little_ahead_and_leaves_no_job(client):
    before, taken = {job.id for job in client.jobs()}, []

    def frames():
        frame = IMAGE.copy()  # one buffer, as a camera has
        for shift in itertools.count():
            taken.append(shift)
            frame[:] = np.roll(IMAGE, 5 * shift, axis=1)
            yield frame

    results = client.map(frames(), concurrency=3, **QUICK)
    for shift, result in zip(range(4), results, strict=False):
        assert len(taken) == shift + 3
        expected = segfuse.segment(np.roll(IMAGE, 5 * shift, axis=1), **QUICK)
        assert_array_equal(result.labels, expected.labels)
    results.close()
    assert {job.id for job in client.jobs()} == before


def test_map_raises_or_returns_a_bad_images_error_in_its_place(client):
    images = [IMAGE, b"no image", np.zeros(3), IMAGE.transpose(1, 0, 2)]
    first, second, third, last = client.map(images, return_errors=True, keep=True, **QUICK)
    assert (type(second), type(third)) == (InputError, InputError)
    assert (first.labels.shape, last.labels.shape) == ((48, 64), (64, 48))
    assert last.job.refresh().status == "succeeded"

    results = client.map(images, **QUICK)
    assert_array_equal(next(results).labels, first.labels)
    with pytest.raises(InputError, match=r"^image: "):
        next(results)


@pytest.mark.parametrize(
    "options",
    [{"alfa": 1}, {"method": "deep"}, {"callback": "http://127.0.0.1/"}, {"regions": ""}],
    ids=str,
)
def test_map_raises_an_error_that_every_image_would_get(client, options):
    with pytest.raises(OptionError):
        next(client.map(itertools.repeat(IMAGE), return_errors=True, **options))


SIDES = st.integers(1, 6)
NUMBERS = arrays.integer_dtypes() | arrays.unsigned_integer_dtypes() | arrays.boolean_dtypes()


@settings(max_examples=150)
@given(
    arrays.arrays(
        NUMBERS | arrays.floating_dtypes(sizes=(16, 32)), st.tuples(SIDES, SIDES, st.integers(1, 4))
    ),
    st.booleans(),
)
def test_an_image_arrives_as_the_picture_that_it_is(image, masked):
    image = np.ma.masked_greater(image, 0) if masked else image
    (upload,) = uploads.of_image(image, {})
    arrived, expected = Picture.of(segfuse.read_image(upload.content)), Picture.of(image)
    assert_array_equal(arrived.rgb, expected.rgb)
    assert_array_equal(arrived.valid, expected.valid)


@settings(max_examples=150)
@given(arrays.arrays(NUMBERS, st.tuples(SIDES, SIDES)).filter(lambda ids: ids.max() <= 2**62))
def test_a_label_map_arrives_with_its_ids(labels):
    (upload,) = uploads.of_fusion([labels], None, None, None)
    (arrived,) = each_input([upload.content], None, Limits())
    assert_array_equal(arrived.content.decode(), labels)
