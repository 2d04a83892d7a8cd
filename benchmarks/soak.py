"""5,000 jobs on loopback, while a pool process, a worker, an API, Redis or S3 is killed at random.

Usage: python -m benchmarks.soak [--jobs N] [--kills N] [--blobs folder]

A second API and a second worker are never killed, so that a leak in them would show.
"""

import argparse
import os
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime
from tempfile import TemporaryDirectory

import httpx
import numpy as np

import segfuse
from tests.cluster import Cluster, photo_of_width, process_table, until

CLIENTS = 8
HEAVY_EVERY, SCENE_EVERY = 100, 25
REMOVAL_SECONDS = 15
PATIENCE_SECONDS = 300  # for one job; past it, the job counts as lost


class Soak:
    def __init__(self, cluster):
        self.cluster, self.random = cluster, random.Random(0)
        self.apis = self.spared_api, self.api = cluster.api(), cluster.api()
        self.spared_worker, self.worker = cluster.worker(), cluster.worker()
        self.victims = {"worker": self.worker, "API": self.api.process, "Redis": cluster.server}
        self.victims |= {"S3": cluster.s3.process} if cluster.s3 else {}
        orders = [(240, {"method": m, "seed": n}) for m in ("hierarchy", "fmbfm") for n in range(4)]
        orders.append((240, {"method": "nmf"}))
        orders.append((2200, {"working_size": 128}))  # whose labels a worker has to draw
        orders.append((600, {"working_size": "full", "tile_size": 128}))
        orders.append((1020, {"method": "fmbfm", "working_size": 1020}))
        self.cases = []
        for width, options in orders:
            image = photo_of_width(width)
            self.cases.append(
                (image, options, segfuse.segment(segfuse.read_image(image), **options).labels)
            )

    def run_job(self, number):
        """The ended job, and whether its labels are the library's."""
        rare = -2 if number % HEAVY_EVERY else -1
        image, options, wanted = self.cases[number % 10 if number % SCENE_EVERY else rare]
        deadline = time.monotonic() + PATIENCE_SECONDS

        def insist(method, path, **request):
            while time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    answer = random.choice(self.apis).request(method, path, **request)
                    if answer.status_code != 503:
                        return answer
                time.sleep(0.1)
            raise TimeoutError(f"job {number} never ended")

        key = {"Idempotency-Key": str(number)}
        answer = insist("POST", "/v1/segmentations", content=image, params=options, headers=key)
        while not (job := answer.raise_for_status().json())["ended_at"]:
            answer = insist("GET", job["links"]["self"], headers={"Prefer": "wait=10"})
        labels = job["links"].get("labels.npy") or job["links"].get("labels.tif")
        equal = labels and np.array_equal(
            segfuse.read_labels(insist("GET", labels).content), wanted
        )
        insist("DELETE", job["links"]["self"])
        return job, bool(equal)

    def kill_something(self):
        victim = self.random.choice(["pool process", *self.victims])
        time.sleep(self.random.random() / 2)
        if victim == "pool process":
            pids = until(self.pool_processes)
            with suppress(ProcessLookupError):
                os.kill(self.random.choice(pids), signal.SIGKILL)
        else:
            self.victims[victim].kill()
            self.victims[victim].start()
        return victim

    def pool_processes(self):
        if self.worker.popen.poll() is not None:  # it gives up if one dies as it starts
            self.worker.start()
        return self.worker.family()[5:]  # after the parent and its pools

    def megabytes(self):
        self.cluster.await_redis()
        if self.cluster.s3:
            self.cluster.s3.await_answer()
        table = process_table()
        return {
            "API": max(table[pid][1] for pid in self.spared_api.process.family()),
            "worker": max(table[pid][1] for pid in self.spared_worker.family()),
            "Redis": self.cluster.redis.info()["used_memory"] / 2**20,
        }


def lifetime(job):
    created, ended = (datetime.fromisoformat(job[name]) for name in ("created_at", "ended_at"))
    return (ended - created).total_seconds()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=250)
    parser.add_argument("--blobs", choices=["s3", "folder", "redis"], default="s3")
    flags = parser.parse_args()
    with TemporaryDirectory() as folder, Cluster(folder, flags.blobs) as cluster:
        soak, futures, kills, memory = Soak(cluster), [], Counter(), []
        with ThreadPoolExecutor(CLIENTS) as clients:
            for turn in range(1, flags.kills + 1):
                numbers = range(len(futures), flags.jobs * turn // flags.kills)
                futures += [clients.submit(soak.run_job, number) for number in numbers]
                kills[soak.kill_something()] += 1
                while len(pending := [job for job in futures if not job.done()]) > CLIENTS:
                    wait(pending, return_when=FIRST_COMPLETED)
                if turn in {flags.kills * quarter // 4 for quarter in (1, 2, 3, 4)}:
                    wait(futures)
                    memory.append(soak.megabytes())
        for api in soak.apis:  # the cause of any 500, before the logs are gone
            lines = api.process.log.read_text().splitlines()
            for line in lines:  # a download that S3's death cut short is no fault
                if '"exception"' in line and "BlobStoreError" not in line:
                    print(line, file=sys.stderr)
        jobs, equal = zip(*(future.result() for future in futures), strict=True)
        ends = soak.spared_api.metric(
            'segfuse_jobs_ended_total{kind="segmentation",status="succeeded"}'
        )
        with suppress(AssertionError):
            until(lambda: not cluster.stored_blobs(), REMOVAL_SECONDS)
        left = len(cluster.redis.keys("segfuse:job:*")), len(cluster.stored_blobs())

    print("| Figure | Measured |\n|---|---|")
    print(f"| Kills | {kills.total()}: {', '.join(f'{n} {name}' for name, n in kills.items())} |")
    print(f"| Results equal to the library's | {sum(equal)} of {flags.jobs} |")
    print(f"| Successes that Redis counted | {ends:.0f} |")
    print(f"| Jobs that took several attempts | {sum(job['attempts'] > 1 for job in jobs)} |")
    print(f"| Longest from acceptance to end | {max(map(lifetime, jobs)):.1f} s |")
    print(f"| Keys and blobs left after deleting every job | {left[0]}, {left[1]} |")
    for role in memory[0]:
        course = ", ".join(f"{sample[role]:.0f}" for sample in memory)
        print(f"| Memory of the {role} after each quarter | {course} MB |")
    sys.exit(0 if sum(equal) == ends == flags.jobs and not any(left) else 1)


if __name__ == "__main__":
    main()
