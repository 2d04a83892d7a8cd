"""The programs in examples/, run as their usage lines say."""

import json
import re
import subprocess
import sys
from pathlib import Path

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


def test_the_review_shows_the_faulty_model_s_mistakes_first(tmp_path):
    assert "model-labelled" in run(tmp_path, "review.py", "-o", "first").stdout
    (tmp_path / "first/model-labelled/model-a").rename(tmp_path / "first/model-labelled/<a>")
    folders = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("first/model-labelled/*"))
    assert run(tmp_path, "review.py", EXAMPLES, *folders).returncode == 0

    folder = tmp_path / "out/review"
    page = (folder / "index.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page)[0] == "cat.jpg"
    assert "&lt;a&gt;" in page
    assert "<a>" not in page
    pictures = re.findall('src="(.*?)"', page)
    assert len(pictures) == 3 * 2
    assert all((folder / name).is_file() for name in pictures)
    shapes = json.loads((folder / "consensus/cat.json").read_text())["shapes"]
    assert {each["label"] for each in shapes} == {"eye", "nose"}
    faulty = json.loads((folder / "consensus/consensus.report.json").read_text())["raters"][-1]
    assert (faulty["confuses"], faulty["with"], faulty["missed"]) == ("eye", "nose", 0.1)
    assert faulty["size"] > 1.1
