"""Write stored.zip with the release's own service. This is needed only to add a case.

    mkdir /tmp/release && git archive f3cabd4 | tar -x -C /tmp/release
    python -m tests.format_1.make /tmp/release

The archive holds the data folder under data/, the files that were sent under sent/, and jobs.json
with each request, its job, and a summary of each of its outputs.
"""

import io
import json
import os
import re
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_LZMA, ZipFile

import numpy as np
import redis
from PIL import Image

from tests.cluster import SEGFUSE, WAIT, Api, Process, environment, photo_of_width, until
from tests.format_1 import ARCHIVE
from tests.format_1.summaries import summary
from tests.maps import mosaic

CENTURY = 100 * 365 * 24 * 3600
MAPS = [("maps", f"{number}.png") for number in range(3)]
REQUESTS = [
    *(("segmentations", [("image", "photo.jpg")], {"method": m}) for m in ("hierarchy", "fmbfm")),
    ("segmentations", [("image", "photo.jpg")], {"method": "nmf"}),
    ("fusions", MAPS, {}),
    ("fusions", MAPS, {"criterion": "vote", "void": "7", "weights": "1,2,1"}),
    ("evaluations", [("labels", "0.png"), ("truths", "1.png")], {}),
]


def sent_files():
    files = {"photo.jpg": photo_of_width(96)}
    for seed in range(3):
        file = io.BytesIO()
        Image.fromarray(mosaic(np.random.default_rng(seed), (30, 40)).astype("u1")).save(
            file, "PNG"
        )
        files[f"{seed}.png"] = file.getvalue()
    return files


def submit_all(api, files, *, wait):
    for number, (kind, fields, options) in enumerate(REQUESTS):
        key = f"{'finished' if wait else 'waiting'}-{number}"
        job = api.post(
            f"/v1/{kind}",
            files=[(field, (name, files[name])) for field, name in fields],
            data=options,
            headers={"Idempotency-Key": key} | (WAIT if wait else {}),
        ).json()
        assert job["status"] == ("succeeded" if wait else "queued"), job
        links = {name: link for name, link in job["links"].items() if "." in name}
        outputs = {name: summary(name, api.get(link).content) for name, link in links.items()}
        request = {"kind": kind, "fields": fields, "options": options, "key": key}
        yield request | {"job": job, "outputs": outputs}


def rewrite_as_commands(data):
    """Redis's own snapshot format would not open in an older Redis."""
    config = dict(
        line.split(" ", 1) for line in (data / "redis/redis.conf").read_text().splitlines()
    )
    server = redis.Redis("127.0.0.1", int(config["port"]), password=config["requirepass"])
    server.config_set("aof-use-rdb-preamble", "no")
    server.bgrewriteaof()
    until(lambda: not server.info()["aof_rewrite_in_progress"])


def main(release):
    packages = ("services", "shared", "api", "worker", "client", "cli")
    env = environment(retention=CENTURY)
    env["PYTHONPATH"] = os.pathsep.join(str(Path(release, name)) for name in packages)
    files = sent_files()
    with TemporaryDirectory() as folder, ZipFile(ARCHIVE, "w", ZIP_LZMA) as archive:
        data, log = Path(folder, "data"), Path(folder, "log")
        flags = ["--port", "0", "--workers", "1", "--data-dir", str(data)]
        serve = Process([*SEGFUSE, "serve", *flags], log, env)
        try:
            api = Api(until(lambda: re.search(r"ready at (\S+)", log.read_text()), 600)[1])
            cases = list(submit_all(api, files, wait=True))
            os.killpg(serve.await_event("process started", role="worker")["pid"], signal.SIGSTOP)
            cases += submit_all(api, files, wait=False)
            rewrite_as_commands(data)
        finally:
            serve.kill()
        for path in data.glob("redis/appendonlydir/*"):
            archive.write(path, path.relative_to(folder))
        for name, content in files.items():
            archive.writestr(f"sent/{name}", content)
        archive.writestr("jobs.json", json.dumps(cases))


if __name__ == "__main__":
    main(sys.argv[1])
