"""From a photo to a result on the page, and out of it again."""

import io
import re
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import segfuse
from segfuse.image import Picture
from segfuse.methods import SHIPPED_MODELS, load_model
from segfuse.outputs import SEGMENTATION_OUTPUTS
from tests.browser.visitor import KEY, encoded
from tests.models import write_model
from tests.slow_job import SLOW, slow_image

HAND_OVER = """([type, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], `${type}.jpg`));
    const event = type === "drop"
        ? new DragEvent(type, { dataTransfer: data, bubbles: true })
        : new ClipboardEvent(type, { clipboardData: data, bubbles: true });
    document.querySelector(".stage").dispatchEvent(event);
}"""


@contextmanager
def paused(process):
    process.signal_all(signal.SIGSTOP)
    try:
        yield
    finally:
        process.signal_all(signal.SIGCONT)


def served(visitor, job, name, **cut):
    return visitor.api.get(job["links"][name], params=cut).raise_for_status()


def assert_shows(visitor, job, png):
    """Enlarging blurs edges a little, and a legend may cover the last rows."""
    wanted = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    errors = np.abs(visitor.picture(job) - wanted)[:-12]
    assert errors.mean() < 4
    assert (errors <= 32).mean() > 0.97


@pytest.fixture(scope="module")
def job(service, small_photo):
    files, options = {"image": ("small.jpg", small_photo)}, {"method": "hierarchy", "level": 0.3}
    return service.open.ended(
        service.open.post("/v1/segmentations", files=files, data=options).json()
    )


@pytest.fixture
def viewer(visit, service, job):
    """A visitor who has opened a finished job by its address."""
    visitor = visit(service.open, f"#job={job['id']}")
    visitor.result()
    visitor.choose("Outlines")
    return visitor


def test_the_example_gives_a_result_with_its_ensemble(visitor, photo):
    visitor.option("views").fill("2")
    visitor.button("Try the example").click()
    job = visitor.result()
    page, members = visitor.page, job["result"]["members"]

    assert visitor.api.get("/page/assets/coffee.jpg").content == photo.read_bytes()
    expect(page.locator("#summary")).to_contain_text(f"{job['result']['region_count']} regions")
    expect(page.locator("#members .name")).to_have_text([each["name"] for each in members])
    weights = [float(text) for text in page.locator("#members b").all_text_contents()]
    assert weights == pytest.approx([each["weight"] for each in members], abs=0.00051)

    before = visitor.picture(job)
    page.locator("#members button").first.click()
    expect(page.locator("#legend")).to_contain_text(members[0]["name"])
    assert np.abs(visitor.picture(job) - before).mean() > 10
    visitor.choose("Outlines")
    expect(page.locator("#legend")).to_be_hidden()
    page.locator("#members button").first.click()
    expect(page.locator("#legend")).to_be_visible()
    page.get_by_role("radio", name="Outlines").click()
    expect(page.locator("#legend")).to_be_hidden()


def test_a_photo_may_be_dropped_or_pasted_and_is_then_a_recent_job(visitor, small_photo):
    page, job = visitor.page, None
    expect(visitor.button("Try the example")).to_be_visible()
    for way in ("drop", "paste"):
        page.evaluate(HAND_OVER, [way, list(small_photo)])
        job = visitor.result(after=job)
        assert job["inputs"][0]["name"] == f"{way}.jpg"

    page.locator("#recent").get_by_role("link", name="drop.jpg").click()
    expect(page.locator("#summary")).to_contain_text("drop.jpg")
    page.go_back()
    expect(page.locator("#summary")).to_contain_text("paste.jpg")


def test_the_servers_models_are_listed_with_what_they_were_fitted_on(
    visit, service, small_photo, tmp_path
):
    file = write_model(tmp_path / "mine.npz", 0.2, blind=True)
    visitor = visit(service.api(model_dir=tmp_path))
    expect(visitor.option("model").locator("option")).to_have_text([*SHIPPED_MODELS, "mine"])
    visitor.option("model").select_option("mine")
    hint = visitor.page.locator("#segmentation-form-model-hint")
    expect(hint).to_contain_text(load_model(file).card.fitted_on)
    visitor.pick({"small.jpg": small_photo})
    assert visitor.result()["model"]["digest"] == load_model(file).digest
    expect(visitor.page.locator("#summary")).to_contain_text("model mine")
    assert 'model="mine"' in visitor.copied("Python")


def test_a_scene_shows_the_overview_of_each_cut_and_its_files(
    visit, service, small_photo, tmp_path
):
    scene = encoded(segfuse.read_image(small_photo), "TIFF")
    visitor = visit(service.api(max_bytes=len(scene) - 1))
    visitor.pick({"small.tif": scene})
    expect(visitor.page.locator("form:visible")).to_contain_text("The method scene takes more")
    visitor.choose("scene")
    visitor.button("Segment").click()
    job = visitor.result()
    assert job["options"]["working_size"] == "full"
    assert_shows(visitor, job, served(visitor, job, "overview.png").content)

    visitor.page.get_by_role("spinbutton").fill("3")
    visitor.page.keyboard.press("Enter")
    download = visitor.download("labels.tif")
    assert download.suggested_filename == "small.3-regions.labels.tif"
    assert np.unique(segfuse.read_labels(download.path())).size == 3
    expect(visitor.canvas).to_have_attribute("aria-busy", "false")
    assert_shows(visitor, job, served(visitor, job, "overview.png", regions=3).content)

    (tmp_path / "small.tif").write_bytes(scene)
    wanted = segfuse.read_labels(download.path())
    for labels in visitor.labels_by_calls(
        tmp_path, "__import__('segfuse').read_labels('labels.tif')"
    ):
        assert (labels == wanted).all()


def test_the_controls_are_those_that_the_server_lists(visitor):
    methods = visitor.api.get("/v1/methods").json()["methods"]
    assert {method["available"] for method in methods} == {True, False}  # deep has no worker
    for method in methods:
        radio = visitor.page.get_by_role("radio", name=re.compile(f"^{method['name']}"))
        if method["available"]:
            radio.check()
            labels = visitor.page.locator("form:visible .field label")
            expect(labels).to_have_text([*method["options"]["properties"], "page", "bands"])
        else:
            expect(radio).to_be_disabled()
            expect(radio.locator("..")).to_contain_text(method["reason"])


def test_stages_advance_and_a_job_can_be_canceled(visitor, service):
    page = visitor.page
    visitor.choose(SLOW["method"])
    visitor.option("working_size").fill(str(SLOW["working_size"]))
    with paused(service.pool):
        visitor.pick({"slow.jpg": slow_image()})
        expect(page.locator("#stages li").last).to_have_text("Waiting for a worker")
        visitor.button("Cancel").click()
        expect(page.locator("#notice")).to_contain_text("Canceled")
        assert visitor.api.get("/v1/jobs").json()["jobs"][0]["status"] == "canceled"
        with page.expect_response("**/events"):
            visitor.button("Segment").click()
    visitor.result()
    stages = page.locator("#stages li").all_text_contents()
    assert stages.index("Waiting for a worker") < stages.index("Drawing the ensemble")


def test_a_job_is_followed_through_a_restart_of_the_server(visit, service, small_photo):
    api = service.api()
    visitor = visit(api)
    with paused(service.pool):
        with visitor.page.expect_response("**/events"):
            visitor.pick({"small.jpg": small_photo})
        api.process.kill()
        expect(visitor.page.locator("#progress")).to_contain_text("The server does not answer")
        api.process.start()
    assert visitor.result()["status"] == "succeeded"
    api.process.kill()


def test_each_layer_shows_what_the_server_would_draw(viewer, job):
    for layer, name in [("Mean colours", "mean.png"), ("Photo", "preview.png")]:
        viewer.choose(layer)
        assert_shows(viewer, job, served(viewer, job, name).content)
    plain = viewer.picture(job)

    viewer.choose("Outlines")
    assert (viewer.picture(job) != plain).any()

    viewer.choose("Boundaries")
    expect(viewer.page.locator("#legend")).to_contain_text("Boundary strength")
    assert_shows(viewer, job, served(viewer, job, "boundaries.png").content)


def test_the_slider_cuts_in_the_browser_and_all_else_follows(viewer, job, small_photo, tmp_path):
    page, requests = viewer.page, []
    page.on("request", lambda request: "/members/" in request.url or requests.append(request.url))
    slider, count = page.get_by_role("slider", name="Detail"), page.get_by_label("regions").last
    slider.press("End")
    expect(count).to_have_value(str(job["result"]["leaf_count"]))
    slider.press("Home")
    for _ in range(6):
        slider.press("ArrowRight")
    expect(page.locator("#summary")).to_contain_text("7 regions")
    viewer.choose("Mean colours")
    assert_shows(viewer, job, served(viewer, job, "mean.png", regions=7).content)
    assert [url for url in requests if "/v1/jobs/" in url] == []

    wanted = segfuse.segment(segfuse.read_image(small_photo), method="hierarchy").cut(regions=7)
    download = viewer.download("labels.npy")
    assert download.suggested_filename == "small.7-regions.labels.npy"
    assert (np.load(download.path()) == wanted).all()
    (tmp_path / "small.jpg").write_bytes(small_photo)
    for labels in viewer.labels_by_calls(tmp_path):
        assert (labels == wanted).all()

    for view in ("Fuse and review", "Segment a photo"):
        page.get_by_role("link", name=view).click()
    expect(page).to_have_url(re.compile("&regions=7$"))
    page.reload()
    expect(page.locator("#summary")).to_contain_text("7 regions")


def test_pointing_gives_the_facts_of_the_servers_table(viewer, job):
    viewer.page.get_by_role("spinbutton").fill("6")
    table = served(viewer, job, "regions.json", regions=6).json()
    labels = np.load(io.BytesIO(served(viewer, job, "labels.npy", regions=6).content))
    assert len(table) == 6
    for region in table:
        rows, columns = np.nonzero(labels == region["label"])
        viewer.page.mouse.move(*viewer.place_of(job, int(columns[-1]), int(rows[-1])))
        label, facts = viewer.facts()
        assert label == region["label"]
        assert facts["Area"].startswith(f"{region['area']:,} px")
        assert facts["Box"] == "{2} \N{MULTIPLICATION SIGN} {3} at {0}, {1}".format(*region["box"])
        assert facts["Borders on"] == " ".join(f"#{other}" for other in region["neighbours"])
        colour = [int(level) for level in facts["Mean RGB"].split(",")]
        assert colour == pytest.approx(region["mean_colour"], abs=0.51)


def test_zooming_keeps_the_point_under_the_mouse_and_dragging_carries_it(viewer, job):
    mouse = viewer.page.mouse
    viewer.page.get_by_role("slider", name="Detail").press("End")
    fitted, (x, y) = viewer.picture(job), viewer.place_of(job, 40, 30)
    mouse.move(x, y)
    pointed = viewer.facts()

    mouse.wheel(0, -600)
    expect(viewer.page.locator("#zoom-fit")).to_contain_text("%")
    mouse.move(x + 1, y)
    assert viewer.facts() == pointed
    mouse.down()
    mouse.move(x + 250, y + 120)
    mouse.up()
    mouse.move(x + 251, y + 120)
    assert viewer.facts() == pointed

    viewer.page.locator("#zoom-fit").click()
    assert (viewer.picture(job) == fitted).all()


def test_every_format_downloads_under_the_photos_name(viewer, job):
    expect(viewer.page.locator("#downloads button")).to_have_text(list(SEGMENTATION_OUTPUTS))
    for count, name in enumerate(SEGMENTATION_OUTPUTS, 1):
        if count % 10 == 0:
            viewer.page.reload()  # Chromium drops downloads past ten in quick succession
        download = viewer.download(name)
        assert download.suggested_filename == f"small.{name}"
        assert download.path().read_bytes() == served(viewer, job, name).content


def test_alpha_fuses_the_stored_ensemble_again(visitor, small_photo):
    page, posts = visitor.page, []
    visitor.choose("fmbfm")
    visitor.pick({"small.jpg": small_photo})
    first = visitor.result()
    expect(page.get_by_role("slider", name="Detail")).to_be_hidden()

    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.get_by_role("slider", name="Alpha").fill("0.3")
    second = visitor.result(after=first)
    assert posts == [f"{visitor.origin}{first['links']['fuse']}?alpha=0.3"]
    assert second["result"]["region_count"] > first["result"]["region_count"]
    visitor.choose("Mean colours")
    assert_shows(visitor, second, served(visitor, second, "mean.png").content)
    assert "alpha=0.3" in visitor.copied("Python")


@pytest.mark.parametrize("kind", ["turned", "tiff", "heic"])
def test_files_that_a_browser_cannot_show_as_they_are(kind, visitor, small_photo, request):
    pixels, turned = segfuse.read_image(small_photo), Image.Exif()
    turned[0x0112] = 6
    if kind == "heic":
        content = (request.getfixturevalue("data") / "formats/heif/zPug_3.heic").read_bytes()
    elif kind == "tiff":
        content = encoded(pixels[..., 0].astype(np.uint16) * 200, "TIFF")
    else:
        content = encoded(pixels, "JPEG", exif=turned)
    visitor.pick({kind: content})
    job = visitor.result()
    visitor.choose("Photo")
    wanted = Picture.of(segfuse.read_image(content)).rgb
    assert np.abs(visitor.picture(job) - wanted).mean() < 5


def test_a_server_with_keys_asks_for_one_and_then_all_works(visit, service, small_photo, tmp_path):
    visitor = visit(service.locked)
    visitor.give_key("a wrong key")
    expect(visitor.page.get_by_role("dialog")).to_contain_text("does not accept that key")
    visitor.give_key(KEY)
    visitor.pick({"small.jpg": small_photo})
    job = visitor.result()
    wanted = service.locked.labels(job)

    visitor.page.reload()
    assert (np.load(visitor.download("labels.npy").path()) == wanted).all()
    visitor.choose("Photo")
    assert_shows(visitor, job, served(visitor, job, "preview.png").content)
    (tmp_path / "small.jpg").write_bytes(small_photo)
    for labels in visitor.labels_by_calls(tmp_path):
        assert (labels == wanted).all()

    visitor.button("Key").click()
    visitor.button("Forget the key in use").click()
    visitor.page.wait_for_function("() => sessionStorage.length === 0")
    expect(visitor.page.get_by_role("dialog")).to_be_visible()


def test_errors_stand_beside_their_cause(visitor, small_photo, tmp_path):
    page, huge = visitor.page, tmp_path / "huge.tif"
    with huge.open("wb") as file:
        file.truncate(2**30)
    visitor.pick({"<b>notes.txt": b"no picture"})
    expect(page.locator("form:visible [data-error=files]")).to_contain_text("<b>notes.txt")

    visitor.choose("fmbfm")
    visitor.option("alpha").fill("2")
    visitor.option("seed").fill("many")
    visitor.pick({"small.jpg": small_photo})
    expect(visitor.option("alpha")).to_have_accessible_description(re.compile("or equal to 1"))
    expect(visitor.option("seed")).to_have_accessible_description(re.compile("valid integer"))
    expect(visitor.option("seed")).to_be_focused()
    expect(page.get_by_text("valid integer")).to_be_in_viewport(ratio=1)

    visitor.option("alpha").clear()
    visitor.option("seed").fill("3")
    visitor.option("seed").press("Enter")
    assert visitor.result()["options"]["seed"] == 3
    expect(page.locator(".error:visible")).to_have_count(0)

    page.locator("form:visible [type=file]").set_input_files(huge)
    expect(page.locator("form:visible [data-error=files]")).to_contain_text("SEGFUSE_MAX_BYTES")

    page.goto(f"{visitor.origin}/#job={'0' * 32}")
    expect(page.locator("#notice")).to_contain_text("there is no such job")


def test_it_works_by_keyboard_alone(visitor):
    page = visitor.page

    tab_to = visitor.tab_to

    visitor.option("views").fill("2")
    tab_to(visitor.button("Try the example"))
    page.keyboard.press("Enter")
    job = visitor.result()
    expect(visitor.canvas).to_be_focused()
    tab_to(page.get_by_role("radio", name="Objects"))
    page.keyboard.press("ArrowRight")
    tab_to(visitor.canvas)
    page.keyboard.type("nnnp")
    assert visitor.facts()[0] == 2
    page.keyboard.press("+")
    expect(page.locator("#zoom-fit")).to_contain_text("%")

    tab_to(page.get_by_role("slider", name="Detail"))
    page.keyboard.press("Home")
    expect(page.locator("#summary strong")).to_have_text("1 region")
    tab_to(page.locator("#members button").first)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#legend")).to_contain_text(job["result"]["members"][1]["name"])
    tab_to(visitor.button("labels.png"))
    with page.expect_download():
        page.keyboard.press("Enter")


def test_it_fits_a_phone_and_answers_to_fingers(visit, service, job):
    phone = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "color_scheme": "dark"}
    visitor = visit(service.open, f"#job={job['id']}", **phone)
    visitor.result()
    assert visitor.page.evaluate("document.documentElement.scrollWidth") == 320
    visitor.choose("Outlines")
    visitor.page.touchscreen.tap(*visitor.place_of(job, 75, 50))
    assert visitor.facts()[0] == service.open.labels(job)[50, 75]
    expect(visitor.page.locator("#region")).to_be_in_viewport(ratio=1)

    touch, (x, y) = (
        visitor.page.context.new_cdp_session(visitor.page),
        visitor.place_of(job, 75, 50),
    )
    for phase, spread in [("touchStart", 20), ("touchMove", 50), ("touchMove", 80)]:
        fingers = [{"x": x - spread, "y": y}, {"x": x + spread, "y": y}]
        touch.send("Input.dispatchTouchEvent", {"type": phase, "touchPoints": fingers})
    expect(visitor.page.locator("#zoom-fit")).to_contain_text("%")


def test_a_tiffs_page_is_asked_for_and_belongs_to_that_file(visitor, small_photo):
    pixels = segfuse.read_image(small_photo)
    pages = encoded(pixels, "TIFF", save_all=True, append_images=[Image.fromarray(~pixels)])
    expect(visitor.page.get_by_text("Options", exact=True).first).to_be_in_viewport(ratio=1)
    visitor.pick({"pages.tif": pages})
    field = visitor.page.locator("form:visible [name=page]")
    expect(field).to_be_focused()
    expect(field).to_be_in_viewport(ratio=1)
    field.fill("1")
    expect(visitor.page.locator(".error:visible")).to_have_count(0)
    field.press("Enter")
    first = visitor.result()
    assert first["options"]["page"] == 1

    visitor.choose("Photo")
    visitor.pick({"small.jpg": small_photo})
    assert visitor.result(after=first)["options"]["page"] is None
    expect(visitor.page.get_by_role("radio", name="Objects")).to_be_checked()


def test_a_double_click_makes_one_job_whose_result_is_in_view(visit, service, small_photo):
    visitor, posts = visit(service.open, viewport={"width": 360, "height": 640}), []
    visitor.pick({"small.jpg": small_photo})
    first = visitor.result()
    visitor.page.on("request", lambda request: request.method == "POST" and posts.append(request))
    visitor.button("Segment").dblclick()
    visitor.result(after=first)
    assert len(posts) == 1
    expect(visitor.canvas).to_be_in_viewport(ratio=0.99)

    visitor.page.set_viewport_size({"width": 1280, "height": 800})
    second = visitor.result()
    visitor.button("Segment").dblclick()
    visitor.result(after=second)
    assert len(posts) == 2


def test_alpha_goes_back_with_its_result_if_the_job_is_refused_or_canceled(
    visitor, service, small_photo
):
    page, slider = visitor.page, visitor.page.get_by_role("slider", name="Alpha")
    visitor.choose("fmbfm")
    visitor.pick({"small.jpg": small_photo})
    first = visitor.result()
    with paused(service.pool):
        with page.expect_response("**/events"):
            slider.fill("0.3")
        visitor.button("Cancel").click()
        expect(page).to_have_url(re.compile(first["id"]))
    assert visitor.result() == first
    expect(slider).to_have_value("0.86")

    visitor.api.delete(first["links"]["self"])
    slider.fill("0.4")
    expect(page.locator("#stage-error")).to_contain_text("no such job")
    expect(slider).to_have_value("0.86")


def test_recent_jobs_follow_one_that_was_left_and_go_on_past_a_page(visit, service, small_photo):
    with paused(service.pool):
        for _ in range(13):
            service.open.submit(small_photo, method="fastcon", working_size=32)
        visitor = visit(service.open)
        rows = visitor.page.locator("#recent a")
        expect(rows).to_have_count(12)
        expect(rows.first).to_contain_text("queued")
    expect(rows.first).to_contain_text("region")
    visitor.button("Show more").click()
    expect(rows.nth(12)).to_be_attached()


def test_superpixels_show_as_they_are_and_not_as_a_cut(visitor, small_photo):
    visitor.option("superpixels").fill("300")
    visitor.pick({"small.jpg": small_photo})
    job = visitor.result()
    expect(visitor.page.locator("#summary strong")).to_have_text("300 regions")
    visitor.choose("Outlines")
    visitor.page.mouse.move(*visitor.place_of(job, 70, 40))
    assert visitor.facts()[0] == visitor.api.labels(job)[40, 70]
