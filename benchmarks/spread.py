"""One scene on one worker, on two, and on two of which one is killed twice. Needs two idle cores.

Usage: python -m benchmarks.spread [--side PIXELS] [--blobs folder|s3]
"""

import argparse
import hashlib
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.berkeley import print_table
from benchmarks.scenes import write_scene
from segfuse_client import Client
from segfuse_worker.runners import warm_up
from tests.cluster import Cluster, process_table, until

LEASE = 3  # seconds
KILLS_AT = 0.3, 0.6  # of the progress


def kill_at_a_tile(worker, job, progress):
    """Start it again too, as its supervisor would."""
    until(lambda: job.refresh().state.progress >= progress, 600)
    started = len(worker.events("task started"))
    until(lambda: len(worker.events("task started")) > started)
    worker.kill()
    worker.start()


def run(client, path, workers, kills=()):
    """The job, the seconds from its start to its end, and how many tasks were started."""
    job = client.submit(path, working_size="full")
    for progress in kills:
        kill_at_a_tile(workers[0], job, progress)
    state = job.wait().state
    started = sum(len(worker.events("task started", job_id=job.id)) for worker in workers)
    return job, (state.ended_at - state.started_at).total_seconds(), started


def digest(job, path):
    job.result().save(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=12_288)
    parser.add_argument("--blobs", choices=["folder", "s3"], default="folder")
    arguments = parser.parse_args()
    warm_up()  # so that no worker has to compile
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        write_scene(path := folder / "scene.tif", arguments.side)
        cluster = stack.enter_context(Cluster(folder, arguments.blobs, lease=LEASE))
        api = cluster.api()
        client = stack.enter_context(Client(str(api.base_url)))
        workers = [cluster.worker(queue="scene")]
        runs = {"One worker": run(client, path, workers)}
        workers.append(cluster.worker(queue="scene"))
        runs["Two workers"] = run(client, path, workers)
        runs["Two, one of them killed twice"] = run(client, path, workers, KILLS_AT)
        digests = [digest(job, folder / "labels.tif") for job, *_ in runs.values()]
        table = process_table()
        memory = [max(table[pid][1] for pid in each.family()) for each in (api.process, workers[1])]
        megabytes = path.stat().st_size / 1e6

    _, alone, _ = runs["One worker"]
    rows = [
        [name, seconds, alone / seconds, started, "yes" if labels == digests[0] else "NO"]
        for (name, (_, seconds, started)), labels in zip(runs.items(), digests, strict=True)
    ]
    title = f"A scene of {arguments.side**2 / 1e6:.0f} MP and {megabytes:.0f} MB"
    print_table(title, ["Run", "Seconds", "Speed", "Tasks started", "Same labels.tif"], rows)
    print("Largest process afterwards: API {:.0f} MB, worker {:.0f} MB".format(*memory))


if __name__ == "__main__":
    main()
