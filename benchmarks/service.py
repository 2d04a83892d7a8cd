"""What the service costs over the library, with the default method. Needs two idle cores.

Usage: python -m benchmarks.service [--photos N] [--rounds N] [--no-deep]
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
from PIL import Image

import segfuse
from segfuse_client import Client
from tests.cluster import PHOTO, WAIT, Cluster, photo_of_width, process_table

SIZE, HEAVY = (481, 321), 1536
CORES = 2
IN_A_ROW = 10
SETTLE_SECONDS = 0.05  # for a worker to end what it does after a job


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(rounds, *works):
    """Each one's median seconds. Taking turns spreads any drift in the machine's speed evenly."""
    times = [[time.sleep(SETTLE_SECONDS) or work() for work in works] for _ in range(rounds)]
    return map(median, zip(*times, strict=True))


def write_photos(folder, count):
    """Crops of the example photos, each a little different."""
    originals = [Image.open(path) for path in sorted(PHOTO.parent.glob("*.jpg"))]
    for number in range(count):
        photo, margin = originals[number % len(originals)], number % 40
        photo = photo.resize(SIZE, box=(margin, margin / 2, *photo.size))
        photo.save(path := folder / f"{number}.jpg", quality=95)
        yield path


def read_segment_save(path):
    segfuse.save(path.with_suffix(".labels.png"), segfuse.segment(path, threads=1))


def run_job(api, image, **options):
    job = api.submit(image, headers=WAIT, **options)
    assert job["status"] == "succeeded", job
    return job


def latencies(api, client, paths, rounds):
    def in_two_requests(path):
        link = run_job(api, path.read_bytes())["links"]["labels.png"]
        path.with_suffix(".png").write_bytes(api.get(link).raise_for_status().content)

    def in_one_request(path):
        answer = api.send_image(path.read_bytes(), output="labels.png")
        path.with_suffix(".png").write_bytes(answer.raise_for_status().content)

    def typical(work):
        return median(seconds(partial(work, path)) for path in paths[:IN_A_ROW])

    routes = {
        "A job that answers with its `labels.png`": in_one_request,
        "A job, and then a request for its `labels.png`": in_two_requests,
        "`Client.segment`": client.segment,
    }
    works = (partial(typical, work) for work in (read_segment_save, *routes.values()))
    library, *served = in_turns(3 * rounds, *works)
    for name, each in zip(routes, served, strict=True):
        yield name, f"{each * 1e3:.1f} ms", f"{library * 1e3:.1f} ms", f"{each / library:.2f}"


def rates(pool, client, paths, rounds):
    def bare_loop():
        list(pool.map(read_segment_save, paths, chunksize=max(1, len(paths) // (4 * CORES))))

    def mapped(given_as):
        assert sum(1 for _ in client.map(given_as(paths))) == len(paths)

    routes = {"a list": list, "a generator": iter}
    works = bare_loop, *(partial(mapped, given_as) for given_as in routes.values())
    times = in_turns(rounds, *(partial(seconds, work) for work in works))
    bare, *served = (len(paths) / each for each in times)
    for name, rate in zip(routes, served, strict=True):
        yield f"`Client.map` on {name}", f"{rate:.0f} a second", f"{bare:.0f}", f"{rate / bare:.2f}"


def in_redis(cluster, api, **options):
    """One job's memory and CPU time."""

    def counters():
        info = cluster.redis.info()
        return info["used_memory"] / 1e3, (info["used_cpu_sys"] + info["used_cpu_user"]) * 1e3

    before, count = counters(), 2 * IN_A_ROW
    for _ in range(count):
        run_job(api, PHOTO.read_bytes(), **options)
    size, cpu = ((now - then) / count for then, now in zip(before, counters(), strict=True))
    return f"{size:.0f} kB, {cpu:.1f} ms"


def megabytes(worker):
    table = process_table()
    return f"{max(table[pid][1] for pid in worker.family()):.0f} MB"


def footprints(cluster, api, worker, with_deep):
    yield "Redis's memory and CPU time for one job", in_redis(cluster, api)
    yield "The same for `fmbfm`, with 60 members", in_redis(cluster, api, method="fmbfm")
    yield "The largest worker process after those jobs", megabytes(worker)
    if with_deep:
        worker = cluster.worker(1, queue="deep")
        run_job(api, photo_of_width(HEAVY), method="deep", working_size=1024)
        yield "The same after `deep` at working size 1024", megabytes(worker)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-deep", action="store_true")
    asked = parser.parse_args(arguments)
    cv2.setNumThreads(0)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        paths = list(write_photos(folder, asked.photos))
        read_segment_save(paths[0])
        pool = stack.enter_context(ProcessPoolExecutor(CORES, multiprocessing.get_context("fork")))
        list(pool.map(read_segment_save, paths[: 2 * CORES]))
        cluster = stack.enter_context(Cluster(folder))
        api, worker = cluster.api(), cluster.worker(CORES)
        client = stack.enter_context(Client(str(api.base_url)))
        list(client.map(iter(paths[:IN_A_ROW])))

        print("| Figure | Service | Library | Ratio |\n|---|---|---|---|")
        for rows in (
            latencies(api, client, paths, asked.rounds),
            rates(pool, client, paths, asked.rounds),
            ((*row, "", "") for row in footprints(cluster, api, worker, not asked.no_deep)),
        ):
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
