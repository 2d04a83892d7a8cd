"""The programs in examples/, run as their usage lines say."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from numpy.testing import assert_array_equal

import segfuse
from tests.cluster import environment

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(folder, example, *arguments):
    command = [sys.executable, EXAMPLES / example, *arguments]
    ran = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)
    assert "Traceback" not in ran.stderr, ran.stderr
    return ran


def test_the_pipeline_cuts_out_a_detectors_boxes_and_goes_past_a_bad_photo(server, tmp_path, photo):
    np.save(tmp_path / "empty.npy", np.eye(9))
    photos, boxes = ("lost.jpg", "empty.npy", photo), EXAMPLES / "boxes.json"
    ran = run(tmp_path, "boxes_to_masks.py", *photos, "--boxes", boxes, "--server", server)
    assert (ran.returncode, "lost.jpg: cannot open" in ran.stderr) == (1, True)
    assert "empty.npy: 0 found" in ran.stdout

    folder, image = tmp_path / "out" / "objects", segfuse.read_image(photo)
    cup = segfuse.read_masks(folder / "coffee.objects.json")[0]
    box = json.loads(boxes.read_text())["annotations"][0]["bbox"]
    assert_array_equal(cup.decode(), segfuse.segment(image).select(box=box))
    cutout = segfuse.read_image(folder / "coffee.1-cup.png")
    assert_array_equal(cutout[cutout[..., 3] > 0, :3], image[cup.decode()])


def test_the_review_puts_the_faulty_map_first(tmp_path):
    assert "model-labelled" in run(tmp_path, "sample_maps.py").stdout
    (tmp_path / "out/maps/model-fine").rename(tmp_path / "out/maps/<fine>")
    folders = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("out/maps/*"))
    ran = run(tmp_path, "review.py", EXAMPLES, *folders)
    assert ran.returncode == 0
    assert re.findall(r"(\w+)\.jpg: .*/(\S+) is an outlier", ran.stdout) == [
        ("cat", "model-faulty")
    ]

    page = (tmp_path / "out/review/index.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page)[0] == "cat.jpg"
    assert "&lt;fine&gt;" in page
    assert "<fine>" not in page
    pictures = re.findall('src="(.*?)"', page)
    assert len(pictures) == 3 * (2 + len(folders))
    assert all((tmp_path / "out/review" / unquote(name)).is_file() for name in pictures)
