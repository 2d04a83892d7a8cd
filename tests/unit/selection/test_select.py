"""`Segmentation.select`, as a user meets it."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import segfuse
from segfuse import InputError
from segfuse.methods import Selector
from segfuse.methods.selection.networks import WEIGHTS, shipped
from tests.hierarchies import noisy, segment_by_model


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def shapes(scale=1):
    """A picture of a disc, and of a bar in two colours; and its parts, numbered from 1."""
    parts = np.zeros((200 * scale, 300 * scale), np.uint8)
    cv2.circle(parts, (80 * scale, 100 * scale), 50 * scale, 1, -1)
    parts[40 * scale : 100 * scale, 180 * scale : 250 * scale] = 2
    parts[100 * scale : 160 * scale, 180 * scale : 250 * scale] = 3
    colours = np.array([[200, 200, 190], [200, 40, 40], [30, 60, 180], [40, 150, 60]], np.uint8)
    return colours[parts], parts


@pytest.fixture(scope="module")
def coffee(photo):
    return segfuse.segment(segfuse.read_image(photo))


@pytest.fixture(scope="module", params=["flat", "noisy", "noisy and large"])
def drawn(request):
    scale = 6 if "large" in request.param else 1
    image, parts = shapes(scale)
    result = segfuse.segment(image) if request.param == "flat" else segment_by_model(noisy(image))
    return result, parts, scale


@pytest.mark.parametrize(
    ("prompt", "wanted"),
    [
        ({"include": [(80, 100)]}, [1]),
        ({"box": (30, 50, 101, 101)}, [1]),
        ({"box": (24, 42, 115, 112)}, [1]),
        ({"box": (180, 40, 70, 120)}, [2, 3]),
        ({"include": [(215, 70), (215, 130)]}, [2, 3]),
        ({"include": [(215, 70)], "exclude": [(215, 130)]}, [2]),
    ],
    ids=str,
)
def test_the_outline_follows_the_pixels(drawn, prompt, wanted):
    result, parts, scale = drawn
    mask = result.select(**{name: np.multiply(value, scale) for name, value in prompt.items()})
    assert mask.dtype == bool
    assert iou(mask, np.isin(parts, wanted)) > 0.99


@pytest.mark.parametrize("side", range(4))
def test_a_click_on_an_objects_last_pixel_selects_the_object(drawn, side):
    result, parts, _ = drawn
    points = np.argwhere(parts == 1)[:, ::-1]
    outermost = points[(points[:, side // 2] * (-1) ** side).argmax()]
    assert result.select(include=outermost)[parts == 0].mean() < 0.01


def test_scribbles_select_what_they_lie_on(drawn):
    result, parts, scale = drawn
    scribbles = np.zeros(parts.shape, np.uint8)
    scribbles[50 * scale : 150 * scale, 215 * scale] = 1
    assert iou(result.select(scribbles=scribbles > 0), parts > 1) > 0.99
    scribbles[95 * scale :] = 0
    scribbles[130 * scale, 190 * scale : 240 * scale] = 2
    assert iou(result.select(scribbles=scribbles), parts == 2) > 0.99


def test_opposite_clicks_divide_one_leaf(drawn):
    result = drawn[0]
    leaves = result.hierarchy.leaves.decode()
    leaf = leaves == np.bincount(leaves.ravel()).argmax()
    inner = np.argwhere(cv2.erode(leaf.view(np.uint8), np.ones((9, 9)), borderValue=0))[:, ::-1]
    mask = result.select(include=inner[len(inner) // 4], exclude=inner[-len(inner) // 4])
    assert 0.02 < mask[leaf].mean() < 0.98


def test_a_thin_flat_zone_is_selected_whole():
    image = np.full((900, 1200), 255, np.uint8)
    image[301, 100:1100] = 0
    assert np.array_equal(segfuse.segment(image).select(include=(600, 301)), image == 0)


@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_every_mark_is_obeyed(drawn, seed, with_box, with_scribbles):
    result, parts, _ = drawn
    random, size = np.random.default_rng(seed), parts.shape[::-1]
    crowd = random.integers(size) + random.integers(-2, 3, (6, 2))
    points = np.vstack([random.integers(size, size=(6, 2)), crowd]).clip(0, np.subtract(size, 1))
    points = random.permutation(np.unique(points, axis=0))
    scribbles = np.zeros(parts.shape, np.uint8)
    for value in (1, 2) * with_scribbles:
        cv2.polylines(scribbles, [random.integers(size, size=(3, 2), dtype=np.int32)], 0, value, 2)
    scribbles[points[:, 1], points[:, 0]] = 0
    box = (*random.integers(size), 60, 40) if with_box else None

    mask = result.select(include=points[::2], exclude=points[1::2], box=box, scribbles=scribbles)
    scribbles[points[::2, 1], points[::2, 0]], scribbles[points[1::2, 1], points[1::2, 0]] = 1, 2
    assert mask[scribbles == 1].all()
    assert not mask[scribbles == 2].any()


def test_a_mask_keeps_to_its_box_which_may_reach_past_the_picture(coffee):
    mask = coffee.select(box=(-20.5, 30.2, 300, 200))
    assert mask[30:231, :280].sum() == mask.sum() > 1000


@pytest.mark.parametrize("prepare", [np.asarray, noisy], ids=["flat", "noisy"])
def test_pixels_without_a_value_are_never_selected(prepare):
    image, parts = shapes()
    alpha = np.full(parts.shape, 255, np.uint8)
    alpha[:, :60] = alpha[95:105, 100:110] = 0
    result = segfuse.segment(prepare(np.dstack([image, alpha])))
    for prompt in {"include": (80, 100)}, {"box": (30, 50, 101, 101)}, {"scribbles": parts == 1}:
        mask = result.select(**prompt)
        assert not mask[alpha == 0].any()
        assert iou(mask, (parts == 1) & (alpha > 0)) > 0.97
    assert not result.select(box=(0, 0, 50, 50)).any()
    with pytest.raises(InputError, match="the point 50,100 has no value"):
        result.select(include=(50, 100))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3), (17, 23), (5, 3000)], ids=str)
def test_a_picture_may_have_any_shape(shape):
    result = segfuse.segment(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    assert result.select(include=(0, 0))[0, 0]
    assert result.select(box=(0, 0, *shape[::-1])).shape == shape


def test_the_mask_depends_on_the_prompt_alone(photo, coffee):
    image, points = segfuse.read_image(photo).copy(), [(230, 110), (230, 190)]
    fresh = segfuse.segment(image, regions=3)
    image[:] = 0
    with ThreadPoolExecutor(3) as pool:
        prompts = [points, [(20, 20)], points[::-1] * 2]
        first, other, again = pool.map(lambda each: fresh.select(include=each), prompts)
    assert np.array_equal(first, coffee.select(include=points))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_stored_selector_gives_the_same_mask_for_a_prompt_in_text(drawn):
    result, file = drawn[0], io.BytesIO()
    np.savez(file, allow_pickle=False, **result.selector.arrays())
    assert file.tell() < 2**20
    file.seek(0)
    stored = Selector.from_arrays(np.load(file))
    runs = stored.select(include="120,80; 200.5,90;", exclude="", box="20,30,250,150")
    typed = result.select(include=[(120, 80), (200, 90)], box=(20, 30, 250, 150))
    assert np.array_equal(runs.decode(), typed)


def test_a_stored_selector_loads_no_kernels(coffee, tmp_path):
    np.savez(file := tmp_path / "selector.npz", **coffee.selector.arrays())
    script = """
import sys, numpy, segfuse.methods
selector = segfuse.methods.Selector.from_arrays(numpy.load(sys.argv[1]))
assert selector.select(include="9,9").labels.any()
assert not {"numba", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, file], check=True)


def marked(value):
    scribbles = np.zeros((321, 481), type(value))
    scribbles[7, 5] = value
    return scribbles


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({}, "say what to select"),
        ({"exclude": [(5, 5)]}, "say what to select"),
        ({"scribbles": marked(2)}, "say what to select"),
        ({"include": [(481, 5)]}, "include: the point 481,5 is outside the picture of 481x321"),
        ({"include": (5, 5), "exclude": (3, -0.5)}, "exclude: the point 3,-0.5 is outside"),
        ({"include": [(1, 2, 3)]}, "give 2 finite numbers, as x,y"),
        ({"include": [(1, np.nan)]}, "give 2 finite numbers"),
        ({"include": [(1, 2), (3,)]}, "give numbers, as x,y"),
        ({"include": "1,2;a,b"}, "give numbers, as x,y"),
        ({"include": np.zeros((10_001, 2))}, "at most 10,000 points"),
        ({"include": (5, 7), "exclude": (5.5, 7)}, "the point 5,7 is both included and excluded"),
        ({"include": (5, 7), "scribbles": marked(2)}, "the point 5,7 is both"),
        ({"box": (1, 2, 3)}, "give 4 finite numbers, as x,y,width,height"),
        ({"box": (1, 2, 0, 4)}, "width and height are above 0"),
        ({"box": (481, 2, 3, 4)}, "box: 481,2,3,4 is outside the picture"),
        ({"box": [(1, 2, 3, 4)] * 2}, "one box for each object"),
        ({"scribbles": np.ones((481, 321))}, "scribbles has shape (481, 321)"),
        ({"scribbles": marked(255)}, "holds the value 255: give 1 to include, 2 to exclude"),
        ({"scribbles": marked(np.nan)}, "holds the value nan"),
        ({"scribbles": marked("a")}, "scribbles has dtype"),
    ],
)
def test_a_bad_prompt_is_explained(coffee, prompt, message):
    with pytest.raises(InputError, match=re.escape(message)):
        coffee.select(**prompt)


def test_a_method_without_a_hierarchy_names_those_that_can_select():
    with pytest.raises(InputError, match="hierarchy or deep"):
        segfuse.segment(shapes()[0], "fmbfm", working_size=32).select(include=(1, 1))


def test_a_thin_box_selects_something():
    result = segfuse.segment(Path(__file__).parents[3] / "examples" / "coffee.jpg")
    mask = result.select(box=(0, 160, 481, 1))
    assert mask[160].sum() == mask.sum() > 0


@pytest.mark.parametrize("model", segfuse.methods.SHIPPED_MODELS)
def test_each_model_has_its_own_plain_weights_of_under_a_megabyte(photo, model, monkeypatch):
    assert (WEIGHTS / f"{model}.npz").stat().st_size < 1_000_000
    assert all(np.isfinite(array).all() for array in shipped(model).values())
    used = []
    monkeypatch.setattr(
        "segfuse.methods.selection.selector.shipped",
        lambda name: used.append(name) or shipped(name),
    )
    stored = Selector.from_arrays(segfuse.segment(photo, model=model).selector.arrays())
    assert stored.select(include=(200, 150)).labels.any()
    assert used == [model]
