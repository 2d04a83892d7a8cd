"""Selecting objects on the page: its masks are the library's."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from playwright.sync_api import expect

import segfuse
from tests.browser.visitor import encoded
from tests.cluster import PHOTO, WAIT

CUP, SAUCER = (230, 110), (120, 200)
SPOON = 256, 51, 86, 214


@pytest.fixture(scope="module")
def result():
    return segfuse.segment(segfuse.read_image(PHOTO))


@pytest.fixture(scope="module")
def job(service):
    files = {"image": ("coffee.jpg", PHOTO.read_bytes())}
    return service.open.post("/v1/segmentations", files=files, headers=WAIT).json()


@pytest.fixture
def selector(visit, service, job):
    visitor = visit(service.open, f"#job={job['id']}")
    visitor.result()
    return visitor


def expect_areas(visitor, *masks):
    areas = [f"{mask.sum():,} px" if mask is not None else "" for mask in masks]
    expect(visitor.page.locator("#object-list small")).to_have_text(areas)


def saved(visitor, button):
    return np.asarray(Image.open(visitor.download(button).path()))


def prompt_of(visitor):
    """As the Python call on the page states it."""
    stated = re.findall(r"(include|exclude|box)=(.*),", visitor.copied("Python"))
    return {name: json.loads(value) for name, value in stated}


def test_a_newcomer_gets_the_mask_of_the_cup(service, visitor, result, tmp_path):
    visitor.button("Try the example").click()
    job = visitor.result()
    assert service.redis.hget(f"segfuse:job:{job['id']}", "expect_prompts") == b"1"
    expect(visitor.page.locator("#legend")).to_contain_text("Click an object")
    expect(visitor.button("Mask")).to_be_disabled()
    visitor.click(job, *CUP)
    visitor.click(job, *SAUCER, holding="Shift")
    cup = result.select(include=[CUP], exclude=[SAUCER])
    expect_areas(visitor, cup)

    shown, photo = visitor.picture(job), segfuse.read_image(PHOTO)
    brightness = shown.sum(axis=2) / photo.sum(axis=2).clip(1)
    assert np.median(brightness[~cup]) < 0.7 < 0.9 < np.median(brightness[cup])
    assert_array_equal(saved(visitor, "Mask"), 255 * cup)
    assert_array_equal(saved(visitor, "Cut-out")[cup, :3], photo[cup])
    (tmp_path / "coffee.jpg").write_bytes(PHOTO.read_bytes())
    for mask in visitor.labels_by_calls(tmp_path, "mask"):
        assert_array_equal(mask > 0, cup)


def test_named_objects_are_kept_saved_and_undone(selector, job, result):
    page, name = selector.page, "<b>my cup"
    selector.click(job, *CUP)
    page.get_by_label("Name of object 1").fill(name)
    selector.button("New object").click()
    selector.drag(job, (341.2, 264.2), (255.2, 50.2))
    cup, spoon = result.select(include=[CUP]), result.select(box=SPOON)
    expect_areas(selector, cup, spoon)

    masks = segfuse.read_masks(selector.download("COCO").path())
    assert [mask.name for mask in masks] == [name, "object 2"]
    assert_array_equal([mask.decode() for mask in masks], [cup, spoon])
    assert selector.download("Mask").suggested_filename == "coffee.object 2.mask.png"

    selector.button(f"Delete {name}").click()
    expect_areas(selector, spoon)
    page.keyboard.press("Control+z")
    expect_areas(selector, cup, spoon)
    selector.button("Undo").click()
    expect_areas(selector, cup, None)

    page.reload()
    expect(page.get_by_label("Name of object 1")).to_have_value(name)
    expect_areas(selector, cup, None)
    page.get_by_label(f"Edit {name}").check()
    selector.click(job, CUP[0] + 1, CUP[1])  # a click on a click takes it away
    expect_areas(selector, None, None)


def test_a_slow_answer_never_replaces_a_later_one(selector, job, result):
    held = []
    selector.page.route("**/mask.json", lambda route: held.append(route), times=1)
    for point in (CUP, SAUCER, (400, 60)):
        selector.click(job, *point)
    held[0].continue_()
    expect_areas(selector, result.select(include=[CUP, SAUCER, (400, 60)]))


def test_a_refusal_is_shown_and_holds_up_no_other_object(visitor):
    pixels = np.dstack([segfuse.read_image(PHOTO)[:90, :120], np.full((90, 120), 255, np.uint8)])
    pixels[:, :30, 3] = 0
    visitor.pick({"clear.png": encoded(pixels)})
    job = visitor.result()
    visitor.click(job, 10, 10)
    expect(visitor.page.locator("#stage-error")).to_contain_text("has no value")
    visitor.button("New object").click()
    visitor.click(job, 80, 40)
    expect_areas(visitor, None, segfuse.segment(pixels).select(include=(80, 40)))
    visitor.button("Delete object 1").click()
    expect(visitor.page.locator("#stage-error")).to_be_hidden()


def test_it_works_by_keyboard_alone(selector, result):
    keyboard = selector.page.keyboard
    selector.tab_to(selector.canvas)
    for key in ["Enter", *["ArrowLeft"] * 5, "Shift+Enter", *["ArrowUp"] * 5, "b"]:
        keyboard.press(key)
    expect(selector.page.locator("#crosshair")).to_be_visible()
    for key in [*["ArrowRight"] * 9, *["ArrowDown"] * 8, "b"]:
        keyboard.press(key)
    selector.tab_to(selector.button("Mask"))
    with selector.page.expect_download() as download:
        keyboard.press("Enter")

    prompt = prompt_of(selector)
    assert prompt["include"] == [[240, 160]]
    assert prompt["exclude"][0][0] < 150 < min(prompt["box"][2:])
    assert_array_equal(np.asarray(Image.open(download.value.path())) > 0, result.select(**prompt))


def test_it_works_by_touch_on_a_phone(visit, service, job, result):
    phone = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}
    visitor = visit(service.open, f"#job={job['id']}", **phone)
    visitor.result()
    page = visitor.page
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    expect(visitor.button("Undo")).to_be_in_viewport(ratio=1)
    page.touchscreen.tap(*visitor.place_of(job, *CUP))
    visitor.choose("Remove")
    page.touchscreen.tap(*visitor.place_of(job, *SAUCER))
    visitor.choose("Box")
    touch = page.context.new_cdp_session(page)
    for phase, corner in [("Start", (135, 10)), ("Move", (140, 150)), ("Move", (335, 255))]:
        finger = dict(zip("xy", visitor.place_of(job, *corner), strict=True))
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": [finger]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.get_by_role("radio", name="Add")).to_be_checked()

    prompt = prompt_of(visitor)
    np.testing.assert_allclose(prompt["include"] + prompt["exclude"], [CUP, SAUCER], atol=2)
    np.testing.assert_allclose(prompt["box"], [135, 10, 200, 245], atol=3)
    expect_areas(visitor, result.select(**prompt))


def test_it_works_under_a_path_prefix(visit, service, result, monkeypatch, tmp_path):
    monkeypatch.setitem(service.env, "SCRIPT_NAME", "/seg")
    api = service.api()
    api.base_url = api.base_url.copy_with(path="/seg")
    visitor = visit(api)  # which lets no request leave the prefix
    visitor.button("Try the example").click()
    visitor.click(visitor.result(), *CUP)
    (tmp_path / "coffee.jpg").write_bytes(PHOTO.read_bytes())
    for mask in (saved(visitor, "Mask"), *visitor.labels_by_calls(tmp_path, "mask")):
        assert_array_equal(mask > 0, result.select(include=[CUP]))
    api.process.kill()
