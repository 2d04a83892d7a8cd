"""The service under load: how much it keeps, whether keys take turns, and how small the API stays.

Usage: python -m benchmarks.load [CASE]... [--photos N] [--blobs s3]

The cases are capacity, costs, flood, overlays and speckle. The first needs 4 MB of disk for each
photo, and the timings need idle cores. It runs only on Linux.
"""

import argparse
import io
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from tests.cluster import PHOTO, WAIT, Cluster, bearer, photo_of_width, until

BUSY, OTHER = bearer("busy"), bearer("other")
PHOTO_BYTES = 4_000_000
OVERLAYS, ROUNDS = 16, 10


def encoded(pixels, *format_, **saving):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, *format_, **saving)
    return file.getvalue()


def phone_photo():
    """12 megapixels, with as much grain as makes about 4 MB."""
    smooth = np.asarray(Image.open(PHOTO).resize((4000, 3000)))
    grain = np.random.default_rng(0).integers(-9, 10, (3000, 4000, 1), np.int16)
    return encoded((smooth + grain).clip(0, 255).astype(np.uint8), "JPEG", quality=92)


def finished(api, image, key):
    job = api.submit(image, headers=WAIT | key)
    while not job["ended_at"]:
        job = api.job(job, WAIT | key)
    assert job["status"] == "succeeded", job
    return job


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def capacity(cluster, api, flags):
    """Most photos are small ones, padded. Redis holds the same of them: both shrink to 512 px."""
    cluster.redis.config_set("maxmemory", "256mb")
    real, small = phone_photo(), photo_of_width(683)
    before = cluster.redis.info()["used_memory"]

    def send(number):
        image = small + os.urandom(PHOTO_BYTES - len(small)) if number % 50 else real
        return api.send_image(image, WAIT | BUSY)

    with ThreadPoolExecutor(4) as clients:
        answers = list(clients.map(send, range(flags.photos)))
    jobs = [answer.json() for answer in answers if answer.is_success]
    kept = sum(
        api.get(job["links"]["self"] + "/labels.png", headers=BUSY).is_success for job in jobs
    )
    used = cluster.redis.info()["used_memory"]
    most = max(
        sum(
            cluster.redis.memory_usage(f"segfuse:job:{job['id']}{key}", 0) for key in ("", ":parts")
        )
        for job in jobs
    )
    yield "Photos of 4 MB that are kept, with Redis limited to 256 MB", f"{kept} of {len(answers)}"
    yield "Redis's memory then", f"{used / 1e6:.0f} MB"
    yield (
        "For one job: the mean, and the most",
        f"{(used - before) / kept / 1e3:.1f}, {most / 1e3:.1f} kB",
    )
    yield "The blob store then", f"{sum(cluster.stored_blobs().values()) / 1e9:.2f} GB"


def costs(cluster, api, flags):
    """What a phone photo takes of each role, from its upload to the download of `labels.png`."""
    photo = phone_photo()
    roles = {"the API": api.process, "a worker": cluster.pool, "Redis": cluster.server}

    def run_jobs(count):
        for _ in range(count):
            api.get(finished(api, photo, BUSY)["links"]["labels.png"], headers=BUSY)
        return {role: cpu_seconds(process) for role, process in roles.items()}

    before, after = run_jobs(4), run_jobs(2 * ROUNDS)
    for role in roles:
        each = (after[role] - before[role]) / (2 * ROUNDS)
        yield (
            f"CPU time of {role} for a photo of 12 MP and its `labels.png`",
            f"{each * 1e3:.0f} ms",
        )
    stored = sum(cluster.stored_blobs().values()) / (4 + 2 * ROUNDS)
    yield "Its upload, and all its blobs", f"{len(photo) / 1e6:.1f} MB, {stored / 1e6:.1f} MB"


def flood(cluster, api, flags):
    """One worker process, so that every job of the flood that goes first is waited for in full."""
    photo = photo_of_width(481)
    while api.send_image(photo, BUSY).status_code == 202:
        pass
    depth = api.metric('segfuse_queue_depth{queue="light"}')
    worker = cluster.worker(1, queue="light")
    until(lambda: len(worker.events("job succeeded")) > 2)
    jobs = []
    for _ in range(ROUNDS):
        time.sleep(0.2)
        jobs.append(finished(api, photo, OTHER))
    theirs = api.get("/v1/jobs?status=succeeded&limit=200", headers=BUSY).json()["jobs"]

    def seconds(job, since, until):
        start, end = (datetime.fromisoformat(job[f"{name}_at"]) for name in (since, until))
        return (end - start).total_seconds()

    ahead = max(
        sum(job["created_at"] < other["ended_at"] < job["started_at"] for other in theirs)
        for job in jobs
    )
    wait = median(seconds(job, "created", "started") for job in jobs)
    one = median(seconds(job, "started", "ended") for job in theirs)
    yield f"Behind another key's {depth:,.0f} jobs: the most of them that a photo waits for", ahead
    yield "Its wait, and the time of one of them", f"{wait * 1e3:.0f} ms, {one * 1e3:.0f} ms"


def overlays(cluster, api, flags):
    """Each file is fetched for the first time, so none has been kept."""
    large = phone_photo()
    busy = [finished(api, large, BUSY) for _ in range(OVERLAYS)]
    sizes = {"a small photo": photo_of_width(481), "12 MP": large}
    jobs = {name: [finished(api, image, OTHER) for _ in range(6)] for name, image in sizes.items()}
    statuses = []

    def fetch(job, name, key):
        answer, seconds = timed(lambda: api.get(job["links"][name], headers=key))
        statuses.append(answer.status_code)
        return seconds

    def labels_seconds(turns):
        return {n: [fetch(own[t], "labels.png", OTHER) for t in turns] for n, own in jobs.items()}

    idle = labels_seconds(range(3))
    with ThreadPoolExecutor(OVERLAYS) as clients:
        drawn = [clients.submit(fetch, job, "overlay.png", BUSY) for job in busy]
        until(lambda: api.metric('segfuse_queue_depth{queue="draw"}') >= OVERLAYS / 2)
        loaded = labels_seconds(range(3, 6))
        assert not all(each.done() for each in drawn), "the overlays were over too soon"
    for name in jobs:
        yield (
            f"`labels.png` of {name}: idle, and the slowest beside {OVERLAYS} overlays of 12 MP",
            f"{median(idle[name]):.2f} s, {max(loaded[name]):.2f} s",
        )
    kept = fetch(busy[0], "overlay.png", BUSY)
    yield "All the overlays, and one again", f"{max(d.result() for d in drawn):.1f} s, {kept:.2f} s"
    yield "Answers other than 200", f"{sum(s != 200 for s in statuses)} of {len(statuses)}"
    yield "The API's peak memory through that", peak_memory(api)


def speckle(cluster, api, flags):
    rgb = np.asarray(Image.open(PHOTO).resize((1400, 1400)))
    alpha = (np.random.default_rng(0).random((1400, 1400)) < 0.3) * np.uint8(255)
    png = encoded(np.dstack([rgb, alpha]), "PNG")
    jobs = [finished(api, png, BUSY) for _ in range(4)]
    links = [job["links"]["regions.geojson"] for job in jobs]
    others = {name for name in jobs[0]["links"] if "." in name} - {"labels.png"}  # too many ids
    links += [jobs[0]["links"][name] for name in sorted(others)]
    done, probes = threading.Event(), []

    def fetch(link):
        while (answer := api.get(link, headers=BUSY)).status_code == 503 and "kept" in answer.text:
            pass
        return answer.status_code

    def probe():
        while not done.wait(0.2):
            probes.append(timed(lambda: api.get("/livez"))[1])

    with ThreadPoolExecutor(5) as clients:
        clients.submit(probe)
        statuses = clients.map(fetch, links)
        upload = api.send_image(photo_of_width(481), OTHER).status_code
        statuses = list(statuses)
        done.set()
    regions = jobs[0]["result"]["region_count"]
    yield (
        f"The API's peak memory through four `regions.geojson` of {regions:,} regions at once, "
        "and then every other output",
        peak_memory(api),
    )
    yield "Their statuses, and that of an upload meanwhile", f"{sorted(set(statuses))}, {upload}"
    yield "The slowest `/livez` meanwhile", f"{max(probes) * 1e3:.0f} ms"


def cpu_seconds(process):
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in process.family())
    return sum(int(ticks) for stat in stats for ticks in stat.split()[11:13]) / os.sysconf(
        "SC_CLK_TCK"
    )


def peak_memory(api):
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in api.process.family())
    return f"{max(int(re.search(r'VmHWM:.(.*) kB', text)[1]) for text in statuses) / 1e3:.0f} MB"


def main():
    cases = {case.__name__: case for case in (capacity, costs, flood, overlays, speckle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--photos", type=int, default=2000)
    parser.add_argument("--blobs", choices=["folder", "s3"], default="folder")
    flags = parser.parse_args()

    print("| Figure | Measured |\n|---|---|")
    for case in map(cases.get, flags.cases):
        with TemporaryDirectory() as at, Cluster(at, flags.blobs, api_keys="busy,other") as cluster:
            api = cluster.api()
            if case is not flood:
                cluster.pool = cluster.worker(2)
            for figure, measured in case(cluster, api, flags):
                print(f"| {figure} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
