"""Someone who uses the page, by what it shows."""

import io
import os
import re
import subprocess
import sys

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import segfuse

KEY = "a-key-that-only-the-tests-know"
FITTED = 0.96  # the share of the canvas that a fitted picture takes
SIDES = "width", "height"


def encoded(pixels, kind="PNG", **settings):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **settings)
    return file.getvalue()


class Visitor:
    def __init__(self, page, api, address):
        self.page, self.api, self.faults = page, api, []
        self.canvas = page.get_by_role("application")
        self.origin = str(api.base_url).rstrip("/")
        page.on("pageerror", self.faults.append)
        page.on("console", self._note_message)
        page.on("request", self._note_request)
        page.goto(f"{self.origin}/{address}")

    def _note_message(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith((self.origin, "blob:")):
            self.faults.append(request.url)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose(self, name):
        self.page.get_by_role("radio", name=re.compile(f"^{name}")).check()

    def option(self, name):
        if not (field := self.page.locator(f"form:visible [name={name}]")).is_visible():
            self.page.locator("summary:visible").click()
        return field

    def pick(self, files):
        """Choose some files, given as a name for each content."""
        with self.page.expect_file_chooser() as chooser:
            self.page.locator("form:visible [data-pick]").click()
        chooser.value.set_files(
            [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
        )

    def drop(self, *paths):
        """Drag files and folders from the disk onto the page."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        expect(self.page.locator("body")).not_to_have_attribute("data-state", "loading")
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": 9, "y": 9, "data": data})

    def tab_to(self, target):
        expect(target).to_be_visible()
        for _ in range(120):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    def give_key(self, key):
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")

    def result(self, after=None):
        """The job whose result the page shows, once it does; not the job `after`."""
        expect(self.page).to_have_url(re.compile(f"#job=(?!{after['id'] if after else '$'})"))
        expect(self.page.locator("body")).to_have_attribute("data-state", "result")
        job_id = re.search("#job=([0-9a-f]+)", self.page.url)[1]
        return self.api.get(f"/v1/jobs/{job_id}").raise_for_status().json()

    def _placing(self, job):
        """Where on the screen the fitted picture starts, and its scale."""
        self.canvas.scroll_into_view_if_needed()
        box, width, height = self.canvas.bounding_box(), *map(job["result"].get, SIDES)
        scale = FITTED * min(box["width"] / width, box["height"] / height)
        left = box["x"] + (box["width"] - scale * width) / 2
        return left, box["y"] + (box["height"] - scale * height) / 2, scale

    def place_of(self, job, x, y):
        left, top, scale = self._placing(job)
        return left + (x + 0.5) * scale, top + (y + 0.5) * scale

    def click(self, job, x, y, holding=None):
        if holding:
            self.page.keyboard.down(holding)
        self.page.mouse.click(*self.place_of(job, x, y))
        if holding:
            self.page.keyboard.up(holding)

    def drag(self, job, start, end):
        self.page.mouse.move(*self.place_of(job, *start))
        self.page.mouse.down()
        self.page.mouse.move(*self.place_of(job, *end), steps=3)
        self.page.mouse.up()

    def picture(self, job):
        """What the screen shows at the centre of each pixel of the fitted picture."""
        left, top, scale = self._placing(job)
        self.page.evaluate("new Promise(requestAnimationFrame)")
        screen = np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), int)
        columns, rows = ((np.arange(job["result"][side]) + 0.5) * scale for side in SIDES)
        return screen[np.ix_((top + rows).astype(int), (left + columns).astype(int))]

    def facts(self):
        """The id of the region whose facts show, and those facts."""
        panel = self.page.locator("#region")
        expect(panel.get_by_role("heading")).to_have_text(re.compile(r"Region #-?\d+"))
        terms, values = (panel.locator(tag).all_text_contents() for tag in ("dt", "dd"))
        label = int(panel.get_by_role("heading").text_content().partition("#")[2])
        return label, dict(zip(terms, values, strict=True))

    def download(self, name):
        with self.page.expect_download() as download:
            self.button(name).click()
        return download.value

    def copied(self, language):
        self.choose(language)
        self.button("Copy").click()
        expect(self.button("Copied")).to_be_visible()
        return self.page.evaluate("navigator.clipboard.readText()")

    def labels_by_calls(self, folder, variable="labels"):
        """Run both copied calls in a folder. The label maps that they give."""
        env = os.environ | {"no_proxy": "*"}
        if "Authorization" in self.api.headers:
            env["SEGFUSE_CLIENT_KEY"] = KEY
        curl, python = self.copied("curl"), self.copied("Python")
        assert KEY not in curl + python
        subprocess.check_call(["bash", "-ec", curl], cwd=folder, env=env)
        saved = segfuse.read_labels(folder / re.findall(r" -o (\S+)", curl)[-1])
        save = f"\nimport numpy, sys; numpy.save(sys.stdout.buffer, {variable})"
        array = subprocess.check_output([sys.executable, "-c", python + save], cwd=folder, env=env)
        return saved, np.load(io.BytesIO(array))
