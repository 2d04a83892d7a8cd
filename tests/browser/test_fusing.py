"""The view that fuses label maps."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import segfuse
from segfuse.io.encoders import encode_array
from tests.browser.visitor import encoded

COLUMNS = np.indices((60, 90))[1]
MAPS = {
    "ann.npy": np.where(COLUMNS < 45, 0, 70_000),
    """<i>bo's "2nd"; $(try), \\ é.npy""": np.where(COLUMNS < 45, 0, 70_000),
    "-": np.where(COLUMNS < 48, 0, 2),
    "noise.npy": np.random.default_rng(0).integers(5, size=COLUMNS.shape),
}


@pytest.fixture
def visitor(visit, service):
    return visit(service.open, "#fuse")


def test_the_consensus_and_each_maps_agreement(visitor, tmp_path):
    page = visitor.page
    for name, labels in MAPS.items():
        (tmp_path / name).write_bytes(encode_array(labels))
        visitor.pick({name: encode_array(labels)})
    visitor.choose("voi")
    visitor.option("keep_specks").check()
    visitor.option("weights").fill("1, 1, 0.5, 1")
    visitor.button("Fuse").click()
    job = visitor.result()
    wanted = segfuse.fuse(MAPS.values(), "voi", keep_specks=True, weights=[1, 1, 0.5, 1])

    rows = page.locator("#raters li")
    expect(rows.locator(".name")).to_have_text(["Consensus", *MAPS])
    expect(rows.locator("output")).to_have_text([f"{a:.2f}" for a in wanted.agreement])
    expect(rows.last).to_contain_text("outlier")

    visitor.choose("Disagreement")
    expect(page.locator("#legend")).to_contain_text("Maps that disagree")
    heat = np.asarray(
        Image.open(io.BytesIO(visitor.download("disagreement.png").path().read_bytes()))
    )
    agreed, disputed = heat[20, [10, 46]].tolist()
    assert visitor.picture(job)[20, [10, 46]].tolist() == [agreed, disputed] != [agreed, agreed]

    for labels in visitor.labels_by_calls(tmp_path):
        assert (labels == wanted.labels).all()


def test_a_map_of_another_size_is_named_and_can_be_removed(visitor):
    maps = {"a.npy": COLUMNS // 30, "small.npy": COLUMNS[:9], "c.npy": COLUMNS // 31}
    visitor.pick({name: encode_array(labels) for name, labels in maps.items()})
    visitor.button("Fuse").click()
    expect(visitor.page.locator("form:visible [data-error=files]")).to_contain_text("small.npy")

    visitor.button("Remove small.npy").click()
    visitor.choose("vote")
    visitor.option("void").fill("0")
    visitor.button("Fuse").click()
    job = visitor.result()
    assert [each["name"] for each in job["inputs"]] == ["a.npy", "c.npy"]
    assert (job["options"]["criterion"], job["options"]["void"]) == ("vote", 0)


def test_a_job_that_fails_in_the_worker_says_why(visitor):
    instances = np.arange(600 * 600).reshape(600, 600) // 50
    visitor.pick({"a.npy": encode_array(instances), "b.npy": encode_array(instances)})
    visitor.choose("nmf")
    visitor.button("Fuse").click()
    expect(visitor.page.locator("#notice")).to_contain_text("The job failed")
    job = visitor.api.get("/v1/jobs").json()["jobs"][0]
    expect(visitor.page.locator("#notice")).to_contain_text(job["error"]["message"])


def test_the_example_is_made_by_the_server_and_leaves_one_job(visitor):
    def job_ids():
        return {job["id"] for job in visitor.api.get("/v1/jobs?limit=200").json()["jobs"]}

    before = job_ids()
    visitor.button("Try the example").click()
    job = visitor.result()
    assert len(job["result"]["inputs"]) == 5
    assert job["result"]["disagreement"] > 0
    assert job_ids() - before == {job["id"]}

    for name in ("mine.npy", "theirs.npy"):  # they gather, and the example's maps make way
        visitor.pick({name: encode_array(COLUMNS // 30)})
    expect(visitor.page.locator("form:visible .files .name")).to_have_text(
        ["mine.npy", "theirs.npy"]
    )


def files_in(job):
    return [name for name in job["links"] if "." in name and name != "preview.png"]


def test_masks_are_settled_by_their_photo_and_a_new_fusion_is_one_step(visitor, tmp_path):
    page = visitor.page
    files = {f"{edge}.npy": encode_array(np.uint8(edge < COLUMNS)) for edge in (20, 41, 44, 50)}
    photo = encoded(np.uint8(COLUMNS > 45) * 200)
    visitor.pick(files)
    visitor.option("weights").fill("9,1,1,2")
    visitor.button("Remove 20.npy").click()
    page.locator("#fusion-photo").set_input_files(
        {"name": "p.png", "mimeType": "", "buffer": photo}
    )
    visitor.button("Fuse").click()
    job = visitor.result()
    assert (job["inputs"][-1]["field"], job["options"]["weights"]) == ("image", [1, 1, 2])
    result = job["result"]
    expect(page.locator("#summary")).to_contain_text(f"{result['kind']}, since {result['reason']}")
    expect(page.locator("#downloads button")).to_have_text(files_in(job))
    visitor.choose("Photo")

    for name, content in (files | {"p.png": photo}).items():
        (tmp_path / name).write_bytes(content)
    for labels in visitor.labels_by_calls(tmp_path):
        assert (labels == visitor.api.labels(job)).all()
    visitor.button("Clear").click()
    expect(page.locator("#fusion-form .files li")).to_have_count(0)
    expect(visitor.option("weights")).to_be_empty()


def test_files_wait_while_another_job_shows_and_keep_their_weights_and_names(visitor):
    page, content = visitor.page, encode_array(COLUMNS // 30)
    rows = page.locator("#fusion-form .files .name")
    visitor.pick({"1.npy": content})
    visitor.pick({"1.npy": content})
    expect(rows).to_have_text(["1.npy", "1 (2).npy"])
    visitor.button("Fuse").click()
    earlier = visitor.result()

    visitor.button("Clear").click()
    names = [f"harbour-survey-second-round-{who}-final.npy" for who in ("ann", "bo", "cy")]
    visitor.pick(dict.fromkeys(names, content))
    visitor.option("weights").fill("1,2,3")
    visitor.button(f"Remove {names[1]}").click()
    visitor.pick({names[1]: content})
    expect(visitor.option("weights")).to_have_value("1,3,2")
    for view in ("Segment a photo", "Fuse and review"):
        page.get_by_role("link", name=view).click()
    assert visitor.result()["id"] == earlier["id"]
    expect(rows).to_have_text(["ann", "cy", "bo"])
    visitor.button("Fuse").click()
    assert visitor.result(after=earlier)["options"]["weights"] == [1, 3, 2]


def test_an_evaluation_shows_the_scores_of_its_kind(visitor):
    files = {"labels": encode_array(COLUMNS // 30), "truths": encode_array(COLUMNS // 33)}
    job = visitor.api.post("/v1/evaluations", files=files, data={"kind": "classes"}).json()
    dice = visitor.api.ended(job)["result"]["dice"]
    visitor.page.goto(f"{visitor.origin}/#job={job['id']}")
    expect(visitor.page.locator("#notice dt").first).to_have_text("Dice")
    expect(visitor.page.locator("#notice dd").first).to_have_text(f"{dice:.3f}")
