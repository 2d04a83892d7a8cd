"""Whole processes, as users start them, beside a script of scikit-image's or a bare loop.

python -m benchmarks.command [photo] [first_run] [first_serve] [folder]
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx

from benchmarks.berkeley import DATA, ROOT, print_table

PHOTO = ROOT / "examples" / "coffee.jpg"
SEGFUSE = sys.executable, "-m", "segfuse_cli"
SCRIPT = """
import sys, numpy, PIL.Image, skimage.segmentation
image = numpy.asarray(PIL.Image.open(sys.argv[1]))
labels = skimage.segmentation.felzenszwalb(image, scale=300, sigma=0.8, min_size=1000)
PIL.Image.fromarray(labels.astype(numpy.uint16)).save("labels.png")
"""
LIBRARY = "import sys, segfuse; segfuse.save('labels.png', segfuse.segment(sys.argv[1]))"
LOOP = """
import concurrent.futures, pathlib, sys, time, segfuse
def work(path):
    result = segfuse.segment(path, threads=1)
    for output in ("labels.png", "overlay.png"):
        segfuse.save(f"{path.stem}.{output}", result)
paths = sorted(pathlib.Path(sys.argv[1]).glob("*.jpg"))
work(paths[0])
start = time.perf_counter()
list(concurrent.futures.ThreadPoolExecutor(2).map(work, paths))
print(time.perf_counter() - start)
"""
WAIT = {"Prefer": "wait=60"}
HEADER = ["", "Seconds", "Times the script", "Target"]


def run(*command, **variables):
    """Its seconds and what it printed, in an empty folder."""
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        said = subprocess.run(
            command, cwd=folder, env=environment(**variables), capture_output=True, check=True
        )
        return time.perf_counter() - start, said.stdout


def environment(**variables):
    """With bytecode, as any installation has."""
    return os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables


def in_turns(rounds, *commands):
    """Each one's median seconds, after a round that compiles."""
    times = [[run(*command)[0] for command in commands] for _ in range(1 + rounds)]
    return [median(each) for each in zip(*times[1:], strict=True)]


def script():
    return sys.executable, "-c", SCRIPT, PHOTO


def row(name, seconds, floor, target=None):
    return [name, f"{seconds:.2f}", f"{seconds / floor:.2f}", target and f"at most {target}"]


def photo():
    command = *SEGFUSE, "segment", PHOTO, "-o", "."
    floor, ours, library = in_turns(7, script(), command, (sys.executable, "-c", LIBRARY, PHOTO))
    return [
        row("A script: read, `felzenszwalb`, save", floor, floor),
        row("The same script with segfuse", library, floor),
        row("`segfuse segment`", ours, floor, "1.5"),
    ]


def first_run():
    [floor] = in_turns(3, script())
    with TemporaryDirectory() as cache:
        seconds, _ = run(*SEGFUSE, "segment", PHOTO, "-o", ".", NUMBA_CACHE_DIR=cache)
    return [row("`segfuse segment`, first run", seconds, floor, "12")]


def first_serve():
    [floor] = in_turns(3, script())
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        with subprocess.Popen(
            [*SEGFUSE, "serve", "--port", "0", "--data-dir", folder],
            env=environment(NUMBA_CACHE_DIR=f"{folder}/kernels"),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server:
            try:
                url = next(filter(None, map(re.compile(r"ready at (\S+)").search, server.stdout)))[
                    1
                ]
                ready = time.perf_counter() - start
                default_job(url)
                done = time.perf_counter() - start
            finally:
                server.terminate()
    return [
        row("A first `segfuse serve`, until it is ready", ready, floor),
        row("The same, until a job's `labels.png` is back", done, floor, "20"),
    ]


def default_job(url):
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as api:
        job = api.post("/v1/segmentations", content=PHOTO.read_bytes(), headers=WAIT)
        api.get(job.raise_for_status().json()["links"]["labels.png"]).raise_for_status()


def folder():
    """On two threads. Both write the labels and the overlay."""
    with TemporaryDirectory() as photos:
        for path in (DATA / "BSDS500").glob("**/train/*.jpg"):
            shutil.copy(path, photos)
        count = len(list(Path(photos).iterdir()))
        command = *SEGFUSE, "segment", photos, "-o", ".", "--threads", "2"
        run(*SEGFUSE, "segment", PHOTO, "-o", ".")  # compiles
        rounds = [(*run(sys.executable, "-c", LOOP, photos), run(*command)[0]) for _ in range(2)]
    loop, started, ours = (min(map(float, each)) for each in zip(*rounds, strict=True))
    rows = [
        ["A bare loop", f"{loop:.2f}", "100%", None],
        ["The same, without its start", f"{started:.2f}", f"{loop / started:.0%}", None],
        ["`segfuse segment`", f"{ours:.2f}", f"{loop / ours:.0%}", "at least 85%"],
    ]
    print_table(f"A folder of {count} photos", ["", "Seconds", "Speed", "Target"], rows)


def main(parts=("photo", "first_run", "first_serve", "folder")):
    of_one = [part for part in (photo, first_run, first_serve) if part.__name__ in parts]
    if of_one:
        print_table("One 481x321 photo", HEADER, [each for part in of_one for each in part()])
    if "folder" in parts:
        folder()


if __name__ == "__main__":
    main(*filter(None, [sys.argv[1:]]))
