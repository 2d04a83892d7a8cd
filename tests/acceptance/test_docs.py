"""Every `python` and `sh` block of the README and the manual runs, against a real server.

A page's blocks run in order, in one folder, and share their variables. A block that cannot run
here says why in its opening fence: ```sh not-run="needs Docker"
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import segfuse
from segfuse.metrics.boundaries import boundary_of
from segfuse_client import Client
from tests.cluster import PHOTO, environment, photo_of_width
from tests.files import ground_truth, mat, saved, scene, tiff
from tests.maps import voronoi, warped
from tests.rasters import geotiff

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DOCUMENTED_SERVER = "http://127.0.0.1:8000"
RUN, SHOWN = {"python", "sh"}, {"", "text", "json", "yaml", "toml", "js"}


class Block(NamedTuple):
    line: int
    language: str
    remark: str
    code: str


def blocks_of(page):
    fences = (token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence")
    return [Block(f.map[0] + 1, *f.info.partition(" ")[::2], f.content) for f in fences]


def runnable(page):
    return [block for block in blocks_of(page) if block.language in RUN and not block.remark]


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """The files that the examples suppose their reader to have."""
    folder, random = tmp_path_factory.mktemp("reader"), np.random.default_rng(0)

    def put(name, content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    shutil.copytree(ROOT / "examples", folder / "examples")
    put("photo.jpg", PHOTO.read_bytes())
    for width in (90, 120):
        put(f"photos/{width}.jpg", photo_of_width(width))

    cells = 1 + voronoi(random, Image.open(PHOTO).size[::-1], 8)
    maps = [f"{name}.png" for name in ("first", "second", "third", "mine", "ann", "bo", "cy")]
    for name in (*maps, "bo.tif", "cy.npy", "ann/1.png", "bo/1.png", "cy/1.png"):
        segfuse.write_labels(folder / name, warped(random, cells, 3))
    # Its pages serve as pictures of four bands, and as label maps.
    put(
        "stack.tif",
        tiff(np.tile(cells[..., None].astype(np.uint8), (3, 1, 1, 4)), photometric="rgb"),
    )
    geotiff(folder / "scene.tif", np.dstack([scene(), scene()[::-1, :, 0]]).astype(np.uint16))
    segfuse.save(folder / "sam.json", segfuse.segment(scene(), "fastcon"), output="coco.json")

    truths = [1 + voronoi(random, scene().shape[:2], 4).astype(np.uint8) for _ in range(2)]
    for split, name in (("train", 2092), ("val", 3096)):
        put(f"BSDS500/images/{split}/{name}.jpg", saved(scene(), "JPEG"))
        put(f"BSDS500/groundTruth/{split}/{name}.mat", ground_truth(truths))
    for number, truth in enumerate(truths):
        put(f"cells/images/{number}.jpg", saved(scene(), "JPEG"))
        put(f"cells/labels/{number}.png", saved(truth, "PNG"))
    put("3096.mat", ground_truth([cells]))
    put("out/3096.labels.png", saved(truths[0], "PNG"))
    put("edges/3096.png", saved(boundary_of(truths[0]), "PNG"))
    doubled = np.pad(truths[0].repeat(2, 0).repeat(2, 1), (1, 0), "edge")
    put("ucm2/3096.mat", mat(ucm2=boundary_of(doubled).astype(float)))
    return folder


@pytest.fixture(scope="module")
def shell_variables(server, tmp_path_factory):
    if missing := [tool for tool in ("bash", "curl", "jq") if not shutil.which(tool)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")
    home = tmp_path_factory.mktemp("curl")
    (home / ".curlrc").write_text("fail-with-body\n")  # or an HTTP error would pass
    with Client(server) as client:
        job = client.submit(scene(), "fmbfm").wait()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return environment() | {"PATH": path, "CURL_HOME": str(home), "ID": job.id}


def run_shell(code, variables):
    """Gives the variables that it leaves."""
    script = f"set -aeuo pipefail\n{code}\nenv -0 >.variables"
    ran = subprocess.run(["bash", "-c", script], env=variables, capture_output=True, timeout=600)
    assert ran.returncode == 0, f"{code}\n{ran.stdout[-2000:]}\n{ran.stderr.decode()}"
    return dict(line.split("=", 1) for line in Path(".variables").read_text().split("\0")[:-1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_block_is_left_out_only_with_a_reason(page):
    for block in blocks_of(page):
        assert block.language in RUN | SHOWN, f"line {block.line}"
        assert re.fullmatch(r'(not-run="[^"]+")?', block.remark), f"line {block.line}"


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, server, readers_files, shell_variables, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))
    variables, names = shell_variables, {"__name__": "__main__"}
    for block in runnable(page):
        hosts = set(re.findall(r"https?://[\w.:-]+", block.code))
        assert hosts <= {DOCUMENTED_SERVER}, f"line {block.line} names another server"
        code = block.code.replace(DOCUMENTED_SERVER, server)
        if block.language == "sh":
            variables = run_shell(code, variables)
        else:  # padded, so that a traceback shows the page's own line
            exec(compile("\n" * block.line + code, page, "exec"), names)
