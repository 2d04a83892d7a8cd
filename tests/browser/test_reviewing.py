"""Reviewing a fusion: of label maps, of volumes, and of whole data sets."""

import json
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

import segfuse
from segfuse.data_sets import packing
from segfuse.io.encoders import encode_array
from tests.browser.visitor import encoded

BODY = np.zeros((100, 150), np.uint8)
BODY[30:70, 30:120] = 1
HAT, BAG = BODY.copy(), BODY.copy()
HAT[10:30, 40:80] = BAG[70:85, 95:115] = 1
MASKS = {"ann.npy": BODY, "bo.npy": HAT, "cy.npy": BAG}
BLUE, WHITE, GREEN = [47, 180, 255], [255, 255, 255], [20, 120, 40]
PHOTO = encoded(np.full((100, 150, 3), GREEN, np.uint8))

CAT, TAG = "cat", '<img src="x"> & é'
SHAPES = {  # for each image, each rater's classes and boxes
    "calm.png": [[(CAT, 20, 20, 60, 60)]] * 2 + [[(CAT, 20, 20, 60, 60), (CAT, 90, 10, 99, 19)]],
    "yard.png": [[(CAT, 20, 20, 80, 80)], [(TAG, 20, 20, 80, 80)], [(CAT, 20, 20, 45, 80)]],
}
SHAPES["calm.png"] = [
    [*own, *[(TAG, x, 80, x + 9, 90) for x in (5, 25)]] for own in SHAPES["calm.png"]
]


@pytest.fixture
def visitor(visit, service):
    return visit(service.open, "#fuse")


def fuse(visitor, maps):
    visitor.pick({name: encode_array(each) for name, each in maps.items()})
    visitor.button("Fuse").click()
    return visitor.result()


def version(visitor, name):
    return visitor.page.locator("#versions").get_by_role("button", name=name)


def shows(visitor, job, colour, x, y):
    """Whether an outline of this colour passes a place."""
    spot = visitor.place_of(job, x, y)
    visitor.page.evaluate("new Promise(requestAnimationFrame)")
    clip = {"x": spot[0] - 8, "y": spot[1] - 8, "width": 16, "height": 16}
    pixels = segfuse.read_image(visitor.page.screenshot(clip=clip))[..., :3].astype(int)
    return bool((np.abs(pixels - colour).max(axis=2) < 30).any())


def test_outlines_lie_on_the_photo_and_the_pointer_says_who_differs(visitor):
    page = visitor.page
    page.locator("#fusion-photo").set_input_files(
        {"name": "p.png", "mimeType": "", "buffer": PHOTO}
    )
    visitor.pick({name: encode_array(each) for name, each in MASKS.items()})
    visitor.button("Fuse").click()
    job = visitor.result()
    assert visitor.picture(job)[5, 5].tolist() == GREEN
    assert shows(visitor, job, BLUE, 60, 10)
    assert shows(visitor, job, WHITE, 30, 50)
    page.get_by_role("checkbox", name="bo.npy").uncheck()
    page.mouse.move(*visitor.place_of(job, 60, 20))
    expect(page.locator("#voices > *")).to_have_text(
        ["background", "ann.npycy.npy", "class 1", "bo.npy"]
    )
    page.mouse.move(0, 0)
    assert not shows(visitor, job, BLUE, 60, 10)

    visitor.click(job, 100, 80)
    expect(page.locator("#dispute-caption")).to_contain_text("Dispute 2 of 2")
    version(visitor, "cy.npy").click()
    page.mouse.move(0, 0)
    assert shows(visitor, job, WHITE, 105, 85)


def test_decisions_by_keys_outlast_a_reload_and_reach_the_files_and_calls(visitor, tmp_path):
    page = visitor.page
    fuse(visitor, MASKS)
    for key in ("n", "2", "n", "3", "c", "p", "Control+z"):
        page.keyboard.press(key)
    expect(page.locator("#dispute-caption")).to_contain_text("Dispute 2 of 2")
    expect(version(visitor, "cy.npy")).to_have_attribute("aria-pressed", "true")

    page.reload()
    expect(page.locator("#disputes small")).to_have_text(["bo.npy", "cy.npy"])
    download = visitor.download("labels.npy")
    assert download.suggested_filename == "consensus.reviewed.labels.npy"
    assert (np.load(download.path()) == HAT | BAG).all()
    for name, labels in MASKS.items():
        np.save(tmp_path / name, labels)
    for labels in visitor.labels_by_calls(tmp_path):
        assert (labels == HAT | BAG).all()

    visitor.button("Undo").click()
    expect(page.locator("#disputes-note")).to_have_text("1 of 2 decided")
    assert (np.load(visitor.download("labels.npy").path()) == HAT).all()


def test_a_volume_turns_to_the_slice_of_each_dispute(visitor):
    page, volumes = visitor.page, {name: np.array([BODY] * 6) for name in MASKS}
    volumes["bo.npy"][4], volumes["cy.npy"][1] = HAT, BAG
    visitor.option("kind").select_option("classes")
    job, slider = fuse(visitor, volumes), page.get_by_role("slider", name="Slice")
    expect(slider).to_have_value("4")
    assert shows(visitor, job, BLUE, 60, 10)
    slider.press("ArrowLeft")
    expect(page.locator("#slice-value")).to_contain_text("3 of")
    assert not shows(visitor, job, BLUE, 60, 10)

    for key in ("n", "n", "3"):
        page.keyboard.press(key)
    expect(version(visitor, "cy.npy")).to_have_attribute("aria-pressed", "true")
    expect(slider).to_have_value("1")
    assert (np.load(visitor.download("labels.npy").path()) == volumes["cy.npy"]).all()


def labelme(image, shapes):
    drawn = [
        {"label": name, "shape_type": "rectangle", "points": [box[:2], box[2:]]}
        for name, *box in shapes
    ]
    return json.dumps({"imagePath": image, "imageWidth": 150, "imageHeight": 100, "shapes": drawn})


def test_folders_of_exports_are_reviewed_image_by_image(visitor, tmp_path):
    page, folders = visitor.page, [tmp_path / name for name in ("ann", "bö", "cy")]
    for image, drawings in SHAPES.items():
        for folder, shapes in zip(folders, drawings, strict=True):
            folder.mkdir(exist_ok=True)
            (folder / image).with_suffix(".json").write_text(labelme(image, shapes))
    visitor.drop(*folders)
    expect(page.get_by_role("radio", name="data sets")).to_be_checked()
    visitor.button("Fuse").click()
    job = visitor.result()
    wanted = segfuse.fuse_data_sets(folders)
    expect(page.locator("#ranking .name")).to_have_text([row["image"] for row in wanted.ranking])
    expect(page.locator("#image-caption")).to_contain_text("yard.png")

    expect(page.locator("#legend")).to_contain_text("Drop the photos")
    (tmp_path / "yard.png").write_bytes(PHOTO)
    visitor.drop(tmp_path / "yard.png")
    expect(page.locator("#legend")).to_be_hidden()
    image = {"result": {"width": 150, "height": 100}}
    assert visitor.picture(image)[5, 5].tolist() == GREEN
    page.mouse.move(*visitor.place_of(image, 70, 50))
    expect(page.locator("#voices > *")).to_have_text([CAT, "ann", TAG, "bö", "nothing", "cy"])

    for key in ("n", "2", "n", "n", "3"):  # past its last dispute comes the next image
        page.keyboard.press(key)
    expect(page.locator("#ranking small")).to_have_text(["1 decided"] * 2)
    page.reload()
    expect(page.locator("#image-caption")).to_contain_text("Image 2 of 2")
    with zipfile.ZipFile(visitor.download("annotations").path()) as archive:
        found = {name: json.loads(archive.read(name))["shapes"] for name in archive.namelist()}
    assert [each["label"] for each in found["yard.json"]] == [TAG]
    assert len(found["calm.json"]) == 4
    assert job["result"]["object_count"] == 4


def test_skipped_shapes_and_a_photo_that_cannot_be_read_are_named(visitor):
    drawn = json.loads(labelme("yard.png", [(CAT, 20, 20, 80, 80)]))
    drawn["shapes"].append({"label": "eye", "shape_type": "point", "points": [[30, 30]]})
    files = [("yard.json", json.dumps(drawn).encode()), ("yard.png", PHOTO[:50])]
    visitor.pick(dict.fromkeys(("ann.zip", "bo.zip"), packing.zip_of(files)))
    expect(visitor.page.get_by_role("radio", name="data sets")).to_be_checked()
    visitor.button("Fuse").click()
    visitor.result()
    expect(visitor.page.locator("#raters small")).to_have_text(["not fused: point (1)"] * 2)
    expect(visitor.page.locator("#legend")).to_contain_text("This image lacks its photo: ")
