"""Build the images and run the Compose file's own commands through jobs, with no Docker engine.

Usage, as root: TORCH_INDEX=URL python scripts/check_image.py [ARGUMENTS FOR buildah build]

Needs the extra deep, buildah, docker-compose, hadolint, iproute2 and redis-server, which stands in
for the Redis image. The services run in a network namespace of their own, so they keep their usual
ports; the model is put on its volume beforehand.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from huggingface_hub import snapshot_download

ROOT = Path(__file__).resolve().parent.parent
IMAGES = {"api": "segfuse-check", "worker": "segfuse-check", "deep": "segfuse-check-deep"}
USER = "10001"
VOLUMES = "blobs", "models"


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def check(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def soon(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(1)
    return condition()


class Service:
    """One service of the Compose file, running."""

    def __init__(self, name: str, definition: dict, folder: Path, cleanup: ExitStack) -> None:
        self.name, self.definition, self.log = name, definition, folder / f"{name}.log"
        self.prefix, self.root, entrypoint = [], None, []
        home = folder / name
        home.mkdir()
        home.chmod(0o1777)
        if "build" in definition:
            tag = f"localhost/{IMAGES[name]}"
            container = output("buildah", "from", "--add-host=redis:127.0.0.1", tag)
            cleanup.callback(output, "buildah", "rm", container)
            self.root = output("buildah", "mount", container)
            image = json.loads(output("buildah", "inspect", "--type", "image", tag))
            entrypoint = image["OCIv1"]["config"]["Entrypoint"]
            self.prefix = [
                *("buildah", "run", "--isolation=chroot"),
                *(f"--env={key}={value}" for key, value in definition["environment"].items()),
                *(
                    f"--volume={folder / volume['source']}:{volume['target']}"
                    for volume in definition.get("volumes", [])
                    if "source" in volume
                ),
                *(f"--volume={home}:/tmp", container, "--"),
            ]
        self.process = subprocess.Popen(
            [*self.prefix, *entrypoint, *definition["command"]],
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=cleanup.enter_context(self.log.open("w")),
            stderr=subprocess.STDOUT,
        )
        cleanup.callback(self.stop)

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*self.prefix, *command], capture_output=True, text=True)

    def healthy(self) -> bool:
        if self.process.poll() is not None:
            sys.exit(f"FAILED: {self.name} has exited\n{self.log.read_text()}")
        form, *test = self.definition["healthcheck"]["test"]
        return self.run(*(["sh", "-c"] if form == "CMD-SHELL" else []), *test).returncode == 0

    def stop(self) -> int:
        """Signal the service's own first process, as an engine would, and not buildah."""
        if self.process.poll() is None:
            lines = self.log.read_text().splitlines()
            pids = [json.loads(line)["process"] for line in lines if line.startswith("{")]
            os.kill(pids[0] if pids else self.process.pid, signal.SIGTERM)
        return self.process.wait(60)


def compose_services() -> dict[str, dict]:
    config = output("docker-compose", "--profile=deep", "config", "--format=json")
    return json.loads(config)["services"]


def run_jobs(folder: Path) -> None:
    output("ip", "link", "set", "lo", "up")
    with ExitStack() as cleanup:
        services, definitions = {}, compose_services()
        for name in ("redis", *IMAGES):
            service = services[name] = Service(name, definitions[name], folder, cleanup)
            if not soon(service.healthy):
                sys.exit(f"FAILED: {name} is not healthy\n{service.log.read_text()}")
            print(f"ok: {name} passes its health check", flush=True)

        api = httpx.Client(base_url="http://127.0.0.1:8000", timeout=90, trust_env=False)
        photo = (ROOT / "examples" / "coffee.jpg").read_bytes()
        for options in ({}, {"method": "deep"}):
            wait = {"Prefer": "wait=60"}
            job = api.post("/v1/segmentations", content=photo, params=options, headers=wait).json()
            check(job["status"] == "succeeded", f"a job succeeds on the queue {job['queue']}")
            overlay = api.get(job["links"]["overlay.png"]).content
            check(overlay[1:4] == b"PNG", "its overlay downloads")
        check("Compiling" not in services["worker"].log.read_text(), "nothing is compiled at start")
        check(services["worker"].run("pip", "show", "torch").returncode, "the base has no PyTorch")
        check(any((folder / "blobs").rglob("labels")), "results are on the shared volume")
        for volume in VOLUMES:
            owner = output("stat", "--format=%u", f"{services['deep'].root}/{volume}")
            check(owner == USER, f"a new volume for the {volume} will be the user's")
        others = [word for volume in VOLUMES for word in ("-not", "-name", volume)]
        for service in (services[name] for name in IMAGES):
            check(service.run("id", "-u").stdout.strip() == USER, f"{service.name} is not root")
            written = output("find", service.root, "-uid", USER, *others)
            check(not written, f"{service.name} writes nowhere but in /tmp and its volumes")
            check(service.stop() == 0, f"{service.name} stops cleanly on SIGTERM")


def main() -> None:
    os.chdir(ROOT)
    if sys.argv[1:2] == ["--run"]:
        return run_jobs(Path(sys.argv[2]))
    check(subprocess.run(["hadolint", "Dockerfile"]).returncode == 0, "hadolint passes")
    for name in ("worker", "deep"):
        arguments = compose_services()[name]["build"].get("args", {})
        build = ["buildah", "build", "--isolation=chroot", "--tag", IMAGES[name]]
        build += [f"--build-arg={key}={value}" for key, value in arguments.items()]
        check(
            subprocess.run([*build, *sys.argv[1:], "."]).returncode == 0, f"{name}'s image builds"
        )
    with TemporaryDirectory() as folder:
        models = Path(folder, "models")
        files = ["config.json", "*.safetensors"]
        snapshot_download("facebook/dinov2-small", cache_dir=models / "hub", allow_patterns=files)
        for empty in ("blobs", "offered"):
            Path(folder, empty).mkdir()
        output("chown", "-R", USER, *(str(Path(folder, volume)) for volume in VOLUMES))
        run = ["unshare", "--net", sys.executable, __file__, "--run", folder]
        sys.exit(subprocess.run(run).returncode)


if __name__ == "__main__":
    main()
