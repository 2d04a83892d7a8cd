"""`fmbfm` and `deep` on a GPU beside the CPU: their times, and how alike their labels are.

python -m benchmarks.gpu [--methods fmbfm deep] [--sizes 320 2048] [--rounds 3] [--photos 25]
"""

import argparse
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise, product

import cv2
import numpy as np

import segfuse
from benchmarks.berkeley import load, print_table
from segfuse import methods
from segfuse.core import available_cores
from segfuse.image import Picture

DEVICES = "cpu", "cuda"


def wide_photos(count):
    photos = (image for image, _ in load(["val"]) if image.shape[1] > image.shape[0])
    return list(islice(photos, count))


def picture_for(size):
    """A photo or, past its size, a mosaic of photos: an enlarged one would lack their detail."""
    side = -(-size // 481)
    photos = wide_photos(side**2)
    mosaic = np.vstack([np.hstack(photos[row::side]) for row in range(side)])
    return Picture.of(mosaic[: size * 2 // 3, :size] if side > 1 else mosaic)


def timed(method, picture, size, device, threads):
    """The labels, and each stage's seconds. This is `segment`, without its bound on the size."""
    options = methods.parse_method_options(method, {}) | {"working_size": size}
    starts = {next(iter(methods.METHODS[method].stages)): time.perf_counter()}

    def progress(stage, done):
        starts.setdefault(stage, time.perf_counter())

    run = methods.start(method, picture, options, device)
    labels = methods.complete(run, {}, threads, progress).labels
    spans = pairwise([*starts.values(), time.perf_counter()])
    return labels, {stage: end - start for stage, (start, end) in zip(starts, spans, strict=True)}


def compare(method, size, images, threads, rounds):
    """A row of the table, for so many images at once, each on so many threads."""
    picture, labels, seconds = picture_for(size), {}, defaultdict(list)
    with ThreadPoolExecutor(images) as pool:
        for _, device in product(range(rounds), DEVICES):
            start, task = time.perf_counter(), (method, picture, size, device, threads)
            runs = [pool.submit(timed, *task) for _ in range(images)]
            labels[device], stages = [run.result() for run in runs][-1]
            for stage, each in {"whole": time.perf_counter() - start, **stages}.items():
                seconds[stage, device].append(each)
    ms = {key: 1000 * np.median(each) for key, each in seconds.items()}
    cells = {stage: f"{ms[stage, 'cpu']:,.0f} / {ms[stage, 'cuda']:,.0f}" for stage, _ in ms}
    speed_up = f"{ms['whole', 'cpu'] / ms['whole', 'cuda']:.1f}"
    row = {"Working size": size, "Images": images, "Threads each": threads, **cells}
    return row | {"Speed-up": speed_up, "Labels": likeness(*labels.values())}


def likeness(labels, others):
    return "equal" if np.array_equal(labels, others) else f"covering {covering(labels, others):.4f}"


def covering(labels, others):
    return segfuse.evaluate(others, [labels], kind="regions").covering


def agreement(method, photos):
    pairs = [[segfuse.segment(each, method, device=d).labels for d in DEVICES] for each in photos]
    equal = sum(np.array_equal(*pair) for pair in pairs)
    lowest = min(covering(*pair) for pair in pairs)
    return f"Equal labels on {equal} of {len(pairs)} photos. The lowest covering is {lowest:.4f}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["fmbfm", "deep"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[320, 2048])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--photos", type=int, default=25, help="on which to compare the labels")
    asked = parser.parse_args()
    cv2.setNumThreads(1)
    cores = available_cores()
    for method in asked.methods:
        agreed = agreement(method, wide_photos(asked.photos))  # first, since it compiles
        rows = [
            compare(method, size, images, threads, asked.rounds)
            for size in asked.sizes
            for images, threads in ((1, 1), (1, cores), (cores, 1))
            if method != "deep" or size <= 1024 or threads > 1  # or it would take minutes
        ]
        print_table(f"{method}: ms on the CPU / with the GPU", rows[0], map(dict.values, rows))
        print(f"\n{agreed}")


if __name__ == "__main__":
    main()
