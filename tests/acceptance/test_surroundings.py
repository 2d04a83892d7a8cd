"""The command in a console that lacks characters, and `deep` where the hub does not answer."""

import os
import select
import socket
import subprocess
import sys

import segfuse
from tests.cluster import SEGFUSE
from tests.files import saved, scene
from tests.integration.test_deep import model_file  # noqa: F401


def test_a_batch_finishes_though_the_console_cannot_show_a_name(tmp_path):
    for name, content in {"猫.jpg": saved(scene(), "JPEG"), "犬.jpg": b"no image"}.items():
        (tmp_path / name).write_bytes(content)
    command = [*SEGFUSE, "segment", "猫.jpg", "犬.jpg", "-o", "out", "--method", "fastcon"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ran.stdout.startswith("\\u732b.jpg -> ")
    assert ran.stdout.endswith("1 done, 0 skipped, 1 failed\n")
    assert "\\u72ac.jpg: not an image" in ran.stderr
    assert segfuse.read_labels(tmp_path / "out" / "猫.labels.png").shape == (48, 64)


def test_a_cached_model_is_loaded_without_a_word_to_the_hub(model_file):  # noqa: F811
    script = "from segfuse.methods.deep.backbone import backbone; backbone()"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "no_proxy": "*"}
        env = os.environ | hub | {"HF_HUB_ETAG_TIMEOUT": "1"}
        subprocess.run([sys.executable, "-c", script], env=env, check=True)
        assert not select.select([silent], [], [], 0)[0]
