"""Take the manual's picture of the web page. Run it as `python -m scripts.screenshot`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.browser.visitor import Visitor
from tests.cluster import Cluster

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "page.jpg"
SPOON = (262, 51), (342, 263)  # the corners of its box in the example photo
CUP, NOT_CUP = [(230, 110), (215, 185), (176, 220)], [(125, 205), (225, 262), (335, 160)]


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
        visitor.drag(job, *SPOON)
        page.get_by_label("Name of object 1").fill("spoon")
        visitor.button("New object").click()
        page.get_by_label("Name of object 2").fill("cup")
        for point in CUP + NOT_CUP:
            visitor.click(job, *point, holding="Shift" if point in NOT_CUP else None)
        visitor.choose("Python")
        page.wait_for_timeout(3000)  # for the members' thumbnails
        page.screenshot(path=PICTURE, quality=85)


if __name__ == "__main__":
    main()
