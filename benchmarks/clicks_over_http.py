"""What a mask costs over HTTP, against the segmentation itself.

Usage: python -m benchmarks.clicks_over_http [--no-large] [--rounds N]
"""

import argparse
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import segfuse
from benchmarks.service import seconds
from tests.cluster import WAIT, Cluster, photo_of_width, process_table

SMALL, LARGE = 481, 4243  # widths: the second makes 12 megapixels
BOXES = 20


def medians(api, photo, rounds):
    """Each round has a new job and new prompts, so that no answer comes from a cache."""
    image, random = segfuse.read_image(photo), np.random.default_rng(0)
    size = np.array(image.shape[1::-1])

    def post(link, **prompt):
        return seconds(lambda: api.post(link, json=prompt).raise_for_status())

    def click(link):
        points = ";".join(f"{x:.0f},{y:.0f}" for x, y in random.uniform(0.2, 0.8, (3, 2)) * size)
        return seconds(lambda: api.get(link, params={"include": points}).raise_for_status())

    def one_round():
        links = api.ended(api.submit(photo, headers=WAIT))["links"]
        unprepared = api.submit(photo, headers=WAIT, expect_prompts=False)["links"]
        boxes = random.uniform(0.1, 0.5, (BOXES, 4)) * np.tile(size, 2)
        return {
            "segment, in process": seconds(partial(segfuse.segment, image, threads=1)),
            "mask.png, a job's first": click(links["mask"]),
            "mask.png, the first after expect_prompts=false": click(unprepared["mask"]),
            "mask.png": click(links["mask"]),
            "mask.json, as the page asks": click(f"{links['self']}/mask.json"),
            f"objects.json, each of {BOXES} boxes": post(links["objects"], box=boxes.tolist())
            / BOXES,
            "cutout.png": click(links["cutout"]),
        }

    _, *measured = (one_round() for _ in range(1 + rounds))
    return {name: median(each[name] for each in measured) for name in measured[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-large", action="store_true")
    parser.add_argument("--rounds", type=int, default=9)
    asked = parser.parse_args()
    with TemporaryDirectory() as folder, Cluster(folder) as cluster:
        api = cluster.api()
        cluster.worker()
        for width in [SMALL] if asked.no_large else [SMALL, LARGE]:
            times = medians(api, photo_of_width(width), asked.rounds)
            print(f"\n| {width} x {width * 2 // 3} | ms | Of the segmentation |\n|---|---|---|")
            for name, time in times.items():
                print(f"| {name} | {1000 * time:.1f} | {time / times['segment, in process']:.2f} |")
            largest = max(process_table()[pid][1] for pid in api.process.family())
            print(f"\nThe API's largest process holds {largest:.0f} MB.")


if __name__ == "__main__":
    main()
