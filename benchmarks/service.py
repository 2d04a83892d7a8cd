"""What the service costs over the library, and how it scales. Needs two idle cores.

Usage: python -m benchmarks.service
"""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2

import segfuse
from segfuse import methods
from tests.cluster import WAIT, Cluster, photo_of_width, process_table

PHOTO = photo_of_width(481)
HEAVY = 1536
PAIRS, JOBS, ROUNDS = 40, 30, 7
CLIENTS = 4


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run_job(api, image=PHOTO, method="fmbfm", **options):
    job = api.submit(image, headers=WAIT, method=method, **options)
    assert job["status"] == "succeeded", job
    return job


def latencies(api):
    """Of a waited-for job and of the in-process call, taken in turns."""
    image = segfuse.read_image(PHOTO)
    works = (lambda: run_job(api), lambda: segfuse.segment(image, "fmbfm", threads=1))
    pairs = [[seconds(work) for work in works] for _ in range(PAIRS)]
    return map(median, zip(*pairs, strict=True))


def in_turns(*works):
    """Each one's median seconds. Taking turns spreads any drift in the machine's speed evenly."""
    rounds = [[work() for work in works] for _ in range(1 + ROUNDS)]
    return map(median, zip(*rounds[1:], strict=True))


def served_seconds(api):
    """For many jobs, each uploaded, waited for and its labels downloaded."""

    def one(_):
        api.get(run_job(api)["links"]["labels.png"]).raise_for_status()

    with ThreadPoolExecutor(CLIENTS) as clients:
        return seconds(lambda: list(clients.map(one, range(JOBS))))


def read_segment_write(path):
    result = segfuse.segment(segfuse.read_image(path), "fmbfm", threads=1)
    segfuse.write_labels(path.with_suffix(".png"), result.labels)


def bare_seconds(pool, folder):
    paths = [folder / f"{number}.jpg" for number in range(JOBS)]
    for path in paths:
        path.write_bytes(PHOTO)
    return seconds(lambda: pool.map(read_segment_write, paths, 1))


def ensemble_seconds(api):
    """Of a heavy job, from its claim until its fusion starts."""

    def so_far():
        stages = ("reading", "ensemble")
        return sum(api.metric(f'segfuse_stage_seconds_sum{{stage="{stage}"}}') for stage in stages)

    before = so_far()
    run_job(api, photo_of_width(HEAVY), working_size=HEAVY)
    return so_far() - before


def redis_costs(cluster, api):
    """One job's kilobytes, and its milliseconds of Redis's CPU."""

    def counters():
        info = cluster.redis.info()
        return info["used_memory"] / 1e3, (info["used_cpu_sys"] + info["used_cpu_user"]) * 1e3

    before = counters()
    for _ in range(PAIRS):
        run_job(api)
    return [(now - then) / PAIRS for then, now in zip(before, counters(), strict=True)]


def deep_megabytes(cluster, api):
    """Of a worker's largest process, after `deep` has run at its largest working size."""
    worker = cluster.worker(1, queue="deep")
    run_job(api, photo_of_width(HEAVY), "deep", working_size=1024)
    return max(process_table()[pid][1] for pid in worker.family())


def main():
    cv2.setNumThreads(0)
    methods.warm_up()
    with ExitStack() as stack:
        pool = stack.enter_context(multiprocessing.get_context("fork").Pool(2))
        folders = [Path(stack.enter_context(TemporaryDirectory())) for _ in range(2)]
        single, double = (stack.enter_context(Cluster(folder)) for folder in folders)
        worker, _ = single.worker(1), double.worker(2)
        apis = single.api(), double.api()

        works = [partial(served_seconds, api) for api in apis]
        times = in_turns(partial(bare_seconds, pool, folders[0]), *works)
        bare, *served_rates = (JOBS / each for each in times)
        served, direct = latencies(apis[0])
        stored, redis_cpu = redis_costs(single, apis[0])
        memory = max(process_table()[pid][1] for pid in worker.family())
        heavy = in_turns(*(partial(ensemble_seconds, api) for api in apis))
        deep = deep_megabytes(single, apis[0])
    rate, ensemble = dict(enumerate(served_rates, 1)), dict(enumerate(heavy, 1))

    print("| Figure | Measured | Ratio |\n|---|---|---|")
    print(
        f"| Waited-for HTTP job against the in-process call | {served * 1e3:.0f} ms, "
        f"{direct * 1e3:.0f} ms | {served / direct:.2f} |\n"
        f"| Two worker processes against one | {rate[2]:.1f}, {rate[1]:.1f} jobs/s | "
        f"{rate[2] / rate[1]:.2f} |\n"
        f"| Two worker processes against a bare loop on two cores | {rate[2]:.1f}, {bare:.1f} "
        f"jobs/s | {rate[2] / bare:.2f} |\n"
        f"| Ensemble at working size {HEAVY}, one process against two | {ensemble[1]:.2f} s, "
        f"{ensemble[2]:.2f} s | {ensemble[1] / ensemble[2]:.2f} |\n"
        f"| Largest worker process after ordinary jobs | {memory:.0f} MB | |\n"
        f"| Largest worker process after `deep` | {deep:.0f} MB | |\n"
        f"| One job in Redis | {stored:.0f} kB, "
        f"{redis_cpu:.1f} ms of CPU | |"
    )


if __name__ == "__main__":
    main()
