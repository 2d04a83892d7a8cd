"""A scene's hierarchy is one hierarchy, however it was tiled, shared out or interrupted."""

import csv
import gc
import tempfile

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.measure import label

import segfuse
from segfuse.core import Runs, parse_options
from segfuse.core.linkage import ultrametric_contour_map
from segfuse.image import Scene
from segfuse.methods.model import encode_model, load_model, part_of
from segfuse.methods.tiling import LEVEL_SHARE, SceneOptions, join, steps, tile
from segfuse.methods.tiling.blocks import Block
from segfuse.methods.tiling.graph import moments_of
from segfuse.methods.tiling.plan import Plan, Survey, plan_from, survey, survey_squares
from segfuse.methods.tiling.store import Store
from tests.rasters import UTM, geotiff
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds, shapes

LEVELS = (0, 0.1, 0.3, 0.5, 1)


def full(image, tile_size=128, **options):
    return segfuse.segment(image, working_size="full", tile_size=tile_size, **options)


def covering(labels, truth):
    return segfuse.evaluate(labels, truth, kind="regions").covering


def assert_is_a_hierarchy(result, valid):
    finer = result.cut(level=0)
    for level in LEVELS:
        labels = result.cut(level=level)
        assert_array_equal(labels > 0, valid)
        assert label(labels, connectivity=1).max() == labels.max() == np.unique(labels[valid]).size
        assert np.unique(finer * 2**16 + labels).size == np.unique(finer).size
        finer = labels
    assert labels.max() == ndimage.label(valid)[1]


@pytest.fixture(scope="module")
def image(photo):
    one = segfuse.read_image(photo)[:321, :321]
    return np.vstack([np.hstack([one, one[::-1]]), np.hstack([one[:, ::-1], one])])[:515]


@pytest.fixture(scope="module")
def result(image):
    return full(image, threads=1)


def test_tiles_give_what_one_pass_does_at_every_level(image, result):
    untiled = full(image, 1024)
    assert_is_a_hierarchy(result, np.ones(image.shape[:2], bool))
    for level in LEVELS:
        assert covering(result.cut(level=level), untiled.cut(level=level)) > 0.97


def test_it_finds_what_the_ordinary_method_does(image, result):
    assert covering(result.cut(level=0.5), segfuse.segment(image, working_size=1024).labels) > 0.7


def test_zoom_finds_smaller_things_whatever_the_tiles(image):
    small = image[:400:2, ::2]
    zoomed, untiled = full(small, 256, zoom=2), full(small, 1024, zoom=2)
    assert zoomed.cut(level=0).max() > 1.3 * full(small).cut(level=0).max()
    assert min(covering(zoomed.cut(level=n), untiled.cut(level=n)) for n in LEVELS) > 0.95


def test_a_model_has_its_own_tiles_and_default_level(tmp_path, image):
    shipped, crop = load_model("berkeley"), image[:200, :300]
    card = shipped.card.model_copy(update={"levels": {"hierarchy": 1.0}})
    arrays = part_of(shipped.arrays, "hierarchy")
    last = max(name for name in arrays if name.startswith("merge.") and name.endswith(".bias"))
    arrays[last] = arrays[last] + 3
    (tmp_path / "wary.npz").write_bytes(encode_model(card, {"hierarchy": arrays}))
    usual, wary = full(crop), full(crop, model=tmp_path / "wary.npz")
    assert usual.key != wary.key
    assert wary.cut(level=0.5).max() > 2 * usual.cut(level=0.5).max()
    assert_array_equal(wary.labels, wary.cut(level=LEVEL_SHARE))

    card = card.model_copy(update={"levels": {"hierarchy": 0.6}, "started_from": ("open",)})
    trained = full(crop, model=load_model(encode_model(card, {"hierarchy": arrays})))
    assert_array_equal(trained.labels, wary.cut(level=0.6))


def test_a_scene_has_one_view(image):
    assert full(image[:64, :64], views=1).region_count
    with pytest.raises(segfuse.InputError, match="a scene has one view"):
        full(image, views=2)


@pytest.mark.parametrize("hindrance", ["tiles disagree", "blocks merge"])
def test_a_river_across_the_scene_is_one_region(monkeypatch, hindrance):
    if hindrance == "tiles disagree":
        monkeypatch.setattr(tile, "HALO", 32)
    else:
        monkeypatch.setattr(join, "REGIONS_KEPT", -100)
    y, x = np.indices((400, 700))
    river = np.abs(y - 200 - 130 * np.sin(x / 90)) < 25
    noise = np.random.default_rng(0).normal(0, 6, (*river.shape, 3))
    colours = np.where(river[..., None], [40, 70, 160], [150, 170, 70])
    result = full(np.uint8(colours + noise))
    assert_is_a_hierarchy(result, np.ones_like(river))
    assert covering(result.cut(regions=3), naive.components(river + 1)) > 0.97


def test_blocks_that_merge_on_their_own_leave_no_seam(monkeypatch, image, result):
    monkeypatch.setattr(join, "REGIONS_KEPT", 0)
    blobs = {}
    blockwise = full(image, checkpoint=blobs)
    merges = Store(blobs, blockwise.key).get(Block(2, range(512), range(512)), "merges")[1]
    assert np.isfinite(merges).sum() > 100
    for level in LEVELS:
        assert covering(blockwise.cut(level=level), result.cut(level=level)) > 0.97


def test_a_sea_of_islands_takes_few_rounds_and_leaves_a_small_graph(monkeypatch):
    random = np.random.default_rng(0)
    islands = np.pad(random.integers(60, 256, (48, 1, 48, 1)), [(0, 0), (1, 1)] * 2)
    sea = islands.reshape(144, 144).repeat(4, 0).repeat(4, 1).astype(np.uint8)
    sizes, contracted = [], join._contracted
    monkeypatch.setattr(join, "REGIONS_KEPT", 0)
    monkeypatch.setattr(join, "_contracted", lambda *a: sizes.append(a[1].size) or contracted(*a))
    assert_is_a_hierarchy(full(sea, 256, threads=1), np.ones(sea.shape, bool))
    assert len(sizes) < 48**2 / 10


def test_finished_islands_leave_the_graph(image):
    valid, blobs = (np.indices((300, 600)) % 10 < 8).all(axis=0), {}
    result = full(np.dstack([image[:300, :600], np.uint8(255) * valid]), checkpoint=blobs)
    assert_is_a_hierarchy(result, valid)
    moments, *_ = Store(blobs, result.key).get(Block(3, range(300), range(600)), "part")
    assert len(moments) == 0


@settings(max_examples=15)
@given(seeds, st.tuples(st.integers(1, 300), st.integers(1, 300)), st.sampled_from([0, 1, 2]))
def test_any_shape_and_mask_gives_a_hierarchy(image, seed, shape, hidden):
    valid = blobs(seed, shape) != hidden
    result = full(np.dstack([image[: shape[0], : shape[1]], np.uint8(255) * valid]), threads=1)
    assert_is_a_hierarchy(result, valid)
    assert_array_equal(result.areas[1:], np.bincount(result.labels.ravel())[1:])
    assert_array_equal(result.boundaries, ultrametric_contour_map(result.hierarchy))


@pytest.mark.parametrize("alpha", [0, 255])
def test_a_blank_scene_is_one_region_or_none(alpha):
    assert_array_equal(full(np.full((200, 300, 4), alpha, np.uint8)).labels, alpha // 255)


def test_a_dark_scene_has_one_contrast(image):
    dark = image // 8
    dark[:, 300:] += 20
    assert covering(full(dark).cut(level=0), full(dark, 1024).cut(level=0)) > 0.97


@given(st.slices(520), st.slices(650))
def test_a_window_is_a_part_of_the_whole(result, rows, columns):
    window = slice(rows.start, rows.stop), slice(columns.start, columns.stop)
    assert_array_equal(result.window(*window), result.labels[window])
    assert_array_equal(result.boundaries_in(*window), result.boundaries[window])


def test_strips_and_the_hierarchy_give_the_labels(monkeypatch, result):
    monkeypatch.setattr("segfuse.methods.tiling.result.STRIP_PIXELS", 100_000)
    other = result.recut(regions=40)
    rows, strips = zip(*other.strips(), strict=True)
    assert [each.start for each in rows] == [0, 155, 310, 465]
    assert_array_equal(np.vstack(strips), other.hierarchy.cut(regions=40))
    assert "labels" not in vars(other)
    assert other.region_count == 40


def test_min_area_holds_at_every_level(image, result):
    assert result.recut(level=0).areas[1:].min() < 300
    asked = full(image, min_area=300, level=0)
    assert_is_a_hierarchy(asked, np.ones(image.shape[:2], bool))
    assert_array_equal(asked.labels, result.cut(level=0, min_area=300))
    assert min(asked.recut(level=level).areas[1:].min() for level in LEVELS) >= 300


def test_labels_do_not_depend_on_threads_or_on_the_order_of_tiles(image, result):
    assert_array_equal(full(image, threads=3).cut(level=0.1), result.cut(level=0.1))
    scene, blobs = Scene.of(image), {}
    surveys = [Survey.decode(survey(scene, each).encode()) for each in survey_squares(scene.shape)]
    plan = plan_from(scene, surveys, parse_options(SceneOptions, {"tile_size": 128}))
    plan = Plan.decode(plan.encode(), plan.model)
    store = Store(blobs, plan.key)
    backwards = steps.pending(plan, store, plan.grid.root)[::-1]
    for block in sorted(backwards, key=lambda block: block.level):
        steps.do_block(scene, plan, store, block)
        steps.do_block(scene, plan, store, block)  # as after a worker was lost
    assert steps.pending(plan, store, plan.grid.root) == []
    assert_array_equal(full(image, checkpoint=blobs).cut(level=0.1), result.cut(level=0.1))


def test_an_interrupted_run_resumes_and_other_pixels_start_anew(
    monkeypatch, tmp_path, image, result
):
    done, shares = [], []
    monkeypatch.setattr(steps, "segment_tile", lambda *a: done.append(a) or tile.segment_tile(*a))

    def interrupt(stage, share):
        if len(done) == 13:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        full(image, checkpoint=tmp_path, threads=1, progress=interrupt)
    resumed = full(image, checkpoint=tmp_path, progress=lambda _, share: shares.append(share))
    assert len(done) == 5 * 6
    assert_array_equal(resumed.cut(level=0.1), result.cut(level=0.1))
    assert shares == sorted(shares)
    assert shares[-1] == 1

    assert full(image, checkpoint=tmp_path, regions=7).region_count == 7
    assert len(done) == 5 * 6
    changed = image.copy()
    changed[-1, -1] ^= 1
    assert full(changed, 1024, checkpoint=tmp_path).key != full(image, 1024).key


def test_the_temporary_tiles_last_as_long_as_any_cut(monkeypatch, tmp_path, image):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cut = full(image[:200, :200]).recut(regions=2)
    gc.collect()
    assert cut.labels.max() == 2
    del cut
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_file_gives_what_its_pixels_do_and_is_saved_in_its_place(tmp_path, image, result):
    of_file = full(geotiff(tmp_path / "scene.tif", image, tiled=True, compress="deflate"))
    segfuse.save(tmp_path / "labels.tif", of_file, level=0.1, min_area=99)
    segfuse.save(tmp_path / "regions.csv", of_file)
    with rasterio.open(tmp_path / "labels.tif") as file:
        assert file.transform == UTM["transform"]
        assert_array_equal(file.read(1), result.cut(level=0.1, min_area=99))
    with (tmp_path / "regions.csv").open() as table:
        assert [int(row["area"]) for row in csv.DictReader(table)] == result.areas[1:].tolist()
    assert not {"labels", "boundaries", "hierarchy"} & vars(of_file).keys()


@given(seeds, shapes)
def test_moments_are_exact_far_from_the_origin(seed, shape):
    regions = naive.components(blobs(seed, shape)) - 1
    y, x = np.indices(shape) + np.reshape([90_000, 70_000], (2, 1, 1))
    expected = [np.bincount(regions.ravel(), each.ravel()) for each in (x**0, x, y, x**2, y**2)]
    assert_allclose(moments_of(Runs.encode(regions), 90_000, 70_000).T, expected, rtol=1e-15)


def test_tiles_that_draw_a_contour_a_pixel_apart_do_not_join_across_it():
    claims = np.array([[1, 5]] * 10 + [[1, 6]] + [[2, 6]] * 10 + [[-1, 7]] * 3)
    assert join._agree(claims).tolist() == [True] * 10 + [False] + [True] * 10 + [False] * 3


def test_only_borders_that_are_best_for_both_regions_are_removed():
    pairs, logits = np.array([[0, 1], [1, 2], [2, 3], [3, 4]]), np.float32([2, 3, 1.5, 1])
    assert join._mutually_best(pairs, logits, 0).tolist() == [3, 0]
    assert join._mutually_best(pairs, logits, 0.5).tolist() == [3, 2, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image, _: segfuse.segment(image, "fmbfm", working_size="full"), "method hierarchy"),
        (lambda image, _: full(image, 200), "multiple of 32"),
        (lambda image, _: full(image, superpixels=9), "unknown option 'superpixels'"),
        (lambda image, _: segfuse.segment(image, checkpoint="tiles"), "pass a dict"),
        (lambda _, result: result.select(include=[(1, 1)]), "give working_size a number"),
        (lambda _, result: result.window(slice(0, 9, 2), slice(9)), "without steps"),
        (lambda _, result: result.recut(min_area=9), "give regions or level"),
    ],
)
def test_what_a_scene_cannot_do_is_refused(image, result, call, message):
    with pytest.raises(segfuse.InputError, match=message):
        call(image, result)
