"""Real Redis servers, APIs and workers on free loopback ports, for tests and benchmarks."""

import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import redis
from obstore.exceptions import BaseError
from obstore.store import S3Store
from PIL import Image

from segfuse_shared.attempts import Attempt
from segfuse_shared.settings import Settings
from segfuse_shared.store import Store

SEGFUSE = [sys.executable, "-m", "segfuse_cli"]
PHOTO = Path(__file__).parent.parent / "examples" / "coffee.jpg"
WAIT = {"Prefer": "wait=60"}
PASSWORD = "not-for-the-logs"


def until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def photo_of_width(width):
    """The example photo at another size, as a JPEG."""
    file = io.BytesIO()
    Image.open(PHOTO).resize((width, width * 2 // 3)).save(file, "JPEG", quality=90)
    return file.getvalue()


def problem(answer, status):
    """The detail of an answer, which must be a problem document with this status."""
    assert answer.status_code == status, answer.text
    assert answer.headers["Content-Type"] == "application/problem+json"
    assert answer.json()["status"] == status
    return answer.json()["detail"]


def environment(**settings):
    ours = {
        f"SEGFUSE_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }
    foreign = re.compile("SEGFUSE_|^AWS_|^SCRIPT_NAME")
    return {name: value for name, value in os.environ.items() if not foreign.search(name)} | ours


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def process_table():
    """Each living process's parent and resident megabytes."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss=,stat="], text=True)
    rows = [line.split() for line in table.splitlines()]
    return {int(pid): (int(up), int(rss) / 1024) for pid, up, rss, state in rows if state[0] != "Z"}


class Process:
    """A process that we started, with its output in a file."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = command, log, env
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                self.command, env=self.env, stdout=log, stderr=log, start_new_session=True
            )

    def family(self):
        """Its id, and those of all its descendants, parents first."""
        table, pids = process_table(), [self.popen.pid]
        for parent in pids:
            pids += [pid for pid, (up, _) in table.items() if up == parent]
        return pids

    def sees(self, path):
        """Where we find what is at this path for the process."""
        return Path(f"/proc/{self.popen.pid}/root{path}")

    def signal_all(self, number):
        if self.popen.poll() is None:
            for pid in self.family():
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self.popen.wait()

    def events(self, event, **facts):
        """The log's entries of this kind, with these facts."""
        lines = self.log.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [entry for entry in entries if (facts | {"event": event}).items() <= entry.items()]

    def await_event(self, event, seconds=180, **facts):
        def found():
            assert self.popen.poll() is None, self.log.read_text()
            return self.events(event, **facts)

        return until(found, seconds)[-1]


class Api(httpx.Client):
    """An HTTP client that knows the usual requests."""

    def __init__(self, url="http://localhost", process=None, **more):
        super().__init__(base_url=url, timeout=90, trust_env=False, **more)
        self.process = process

    def send_image(self, image, headers=None, **options):
        return self.post("/v1/segmentations", content=image, params=options, headers=headers)

    def submit(self, image, **options):
        return self.send_image(image, **options).raise_for_status().json()

    def job(self, job, headers=None):
        return self.get(job["links"]["self"], headers=headers).raise_for_status().json()

    def ended(self, job):
        job = self.job(job, WAIT)
        assert job["ended_at"], job
        return job

    def labels(self, job):
        """The label map of a job, which must succeed."""
        job = self.ended(job)
        assert job["status"] == "succeeded", job
        return np.load(io.BytesIO(self.get(job["links"]["labels.npy"]).content))

    def metric(self, name):
        samples = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines())
        return {sample: float(value) for sample, _, value in samples if sample[0] != "#"}[name]


class S3Server:
    """MinIO, with the buckets `blobs` and `inputs`.

    Its clients are told everything, so that none asks a cloud's metadata service.
    """

    def __init__(self, cluster, before=()):
        address, data = f"127.0.0.1:{free_port()}", cluster.folder / "s3"
        self.url = f"http://{address}"
        data.mkdir(exist_ok=True)
        cluster.env |= {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "segfuse",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "NO_PROXY": "127.0.0.1",
            "MINIO_ROOT_USER": "segfuse",
            "MINIO_ROOT_PASSWORD": PASSWORD,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        flags = ["--quiet", "--address", address, "--certs-dir", str(cluster.folder / "certs")]
        script = 'mkdir -p "$0/blobs" "$0/inputs" && exec minio server "$@" "$0"'
        self.process = cluster.start([*before, "sh", "-c", script, str(data), *flags])
        self.await_answer()

    def await_answer(self):
        def answers():
            with suppress(BaseError, OSError):
                return self.bucket("blobs").list_with_delimiter()

        until(answers)

    def bucket(self, name):
        return S3Store(
            name,
            endpoint=self.url,
            region="us-east-1",
            access_key_id="segfuse",
            secret_access_key=PASSWORD,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )


class Cluster:
    """A Redis server, a blob store, and the APIs and workers that are started against them.

    `blobs` is "folder", "s3" or "redis".
    """

    def __init__(self, folder, blobs="folder", **settings):
        self.folder, self.processes, self.env = Path(folder), [], {}
        self.blobs = self.folder / "blobs"
        self.blobs.mkdir()
        if blobs != "redis":
            settings["blob_url"] = "s3://blobs" if blobs == "s3" else f"file://{self.blobs}"
        port = free_port()
        self.settings = settings | {"redis_url": f"redis://:{PASSWORD}@127.0.0.1:{port}/0"}
        self.redis = redis.Redis.from_url(self.settings["redis_url"])
        flags = f"--bind 127.0.0.1 --port {port} --appendonly yes --appendfsync always".split()
        command = ["redis-server", *flags, "--requirepass", PASSWORD, "--dir", str(folder)]
        self.server = self.start(command)
        self.await_redis()
        self.s3 = S3Server(self) if blobs == "s3" else None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in reversed(self.processes):
            process.kill()

    def await_redis(self):
        def answers():
            with suppress(redis.ConnectionError):
                return self.redis.ping()

        until(answers)

    def parsed_settings(self, **settings):
        return Settings(**self.settings | settings)

    def api(self, **settings):
        """A client of a new gunicorn."""
        process = self.start([*SEGFUSE, "api", "--port", str(free_port())], **settings)
        return Api(process.await_event("API listening")["url"], process)

    def worker(self, processes=1, queue=None, **settings):
        """By default of the light and heavy queues, whether or not the extra deep is installed."""
        queues = [queue] if queue else ["light", "heavy"]
        flags = ["--processes", str(processes), *(f"--queue={name}" for name in queues)]
        process = self.start([*SEGFUSE, "worker", *flags], **settings)
        process.await_event("worker started")
        return process

    def claim(self, job_id):
        """An attempt at a queued job, in the name `test/ID`. Those before it are left running."""
        store = Store(self.parsed_settings())
        queue = store.get(job_id).queue
        while (attempt := Attempt.claim(store, queue, "test/other")).job.id != job_id:
            pass
        self.redis.hset(f"segfuse:job:{job_id}", "holder", f"test/{job_id}")
        return attempt

    def stored_parts(self, job):
        return self.redis.hlen(f"segfuse:job:{job['id']}:parts")

    def stored_blobs(self):
        """The size of each file in the blob store, by its path."""
        if self.s3:
            return {blob["path"]: blob["size"] for blob in self.s3.bucket("blobs").list().collect()}
        found = {}
        for folder, _, names in os.walk(self.blobs):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    found[str(path.relative_to(self.blobs))] = path.stat().st_size
        return found

    def start(self, command, **settings):
        log = self.folder / f"{len(self.processes)}.log"
        env = environment(**self.settings | settings) | self.env
        self.processes.append(Process(command, log, env))
        return self.processes[-1]
