"""Take the manual's pictures of the web page. Run it as `python -m scripts.screenshot`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.browser.visitor import Visitor
from tests.cluster import Cluster

PICTURES = Path(__file__).parent.parent / "docs" / "images"
# Places in the example photo.
SPOON_BOX, CUP_BOX = [(261.2, 50.2), (341.2, 262.2)], [(136.2, 13.2), (327.2, 241.2)]
CUP, NOT_CUP = [(160, 158), (176, 220), (235, 195)], [(295, 195), (326, 72), (148, 200)]


def main() -> None:
    with TemporaryDirectory() as folder, Cluster(folder) as cluster, sync_playwright() as driver:
        api = cluster.api()
        cluster.worker()
        cluster.worker(queue="deep")
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=1.25)
        visitor = Visitor(page, api, "")
        visitor.button("Try the example").click()
        job = visitor.result()
        visitor.drag(job, *SPOON_BOX)
        page.get_by_label("Name of object 1").fill("spoon")
        visitor.button("New object").click()
        page.get_by_label("Name of object 2").fill("cup")
        visitor.drag(job, *CUP_BOX)
        for point in CUP + NOT_CUP:
            visitor.click(job, *point, holding="Shift" if point in NOT_CUP else None)
        visitor.choose("Python")
        page.wait_for_timeout(3000)  # for the last mask
        page.screenshot(path=PICTURES / "page.jpg", quality=85)

        page.get_by_role("link", name="Fuse").click()
        visitor.button("Try the example").click()
        visitor.result(after=job)
        page.keyboard.type("nn2n", delay=300)
        visitor.canvas.hover()
        page.wait_for_timeout(1000)
        page.screenshot(path=PICTURES / "review.jpg", quality=85)


if __name__ == "__main__":
    main()
