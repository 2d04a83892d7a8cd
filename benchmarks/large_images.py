"""Time and memory from a JPEG's bytes to its labels and outputs, at 12 and 120 megapixels.

python -m benchmarks.large_images
"""

import io
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import cv2
import numpy as np
from PIL import Image

import segfuse
from benchmarks.berkeley import ROOT, print_table
from segfuse.image import Picture
from segfuse.outputs import SEGMENTATION_OUTPUTS

PHOTO = ROOT / "examples" / "astronaut.jpg"
SIZES = {"12 MP": (4000, 3000, 7), "120 MP": (12_650, 9487, 2)}  # width, height and repeats


def camera_jpeg(width, height):
    """The example photo enlarged, with noise that gives it a camera's bytes per pixel."""
    image = cv2.resize(cv2.imread(PHOTO), (width, height), interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).normal(0, 4, (500, width, 1)).round().astype(np.int16)
    for top in range(0, height, len(noise)):
        rows = image[top : top + len(noise)]
        rows[:] = (rows + noise[: len(rows)]).clip(0, 255)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(jpeg, repeats):
    """Each step's best CPU seconds, taken in turn on one thread, and the peak bytes to labels."""
    Image.MAX_IMAGE_PIXELS = None
    cv2.setNumThreads(1)
    segment = partial(segfuse.segment, threads=1)
    segment(segfuse.read_image(PHOTO))
    steps = {
        "Pillow's decode": lambda: Image.open(io.BytesIO(jpeg)).load(),
        "read_image": lambda: segfuse.read_image(jpeg),
        "bytes to labels": lambda: segment(segfuse.read_image(jpeg)),
    }
    rounds = [[seconds(step) for step in steps.values()] for _ in range(repeats)]
    times = dict(zip(steps, np.min(rounds, axis=0).tolist(), strict=True))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    image = segfuse.read_image(jpeg)
    result, picture = segment(image), Picture.of(image)
    for name, output in SEGMENTATION_OUTPUTS.items():
        times[name] = seconds(partial(output.render, result, picture))
    return times, peak * (1 if sys.platform == "darwin" else 1024)


def in_a_new_process(function, *arguments):
    """So that the peak memory is the function's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    in_a_new_process(segfuse.segment, segfuse.read_image(PHOTO))  # compiles, outside the peak
    jpegs = [in_a_new_process(camera_jpeg, width, height) for width, height, _ in SIZES.values()]
    (small, small_peak), (large, large_peak) = (
        in_a_new_process(measure, jpeg, repeats)
        for jpeg, (*_, repeats) in zip(jpegs, SIZES.values(), strict=True)
    )

    def cells(times, step):
        return times[step], f"{times[step] / times[next(iter(times))]:.2f}"

    columns = [f"{size}, {unit}" for size in SIZES for unit in ("seconds", "times Pillow's")]
    print_table(
        "CPU time on one thread",
        ["Step", *columns, "Growth"],
        [
            [step, *cells(small, step), *cells(large, step), f"{large[step] / small[step]:.1f}"]
            for step in small
        ],
    )
    sizes = {"The JPEG": list(map(len, jpegs)), "Peak, bytes to labels": [small_peak, large_peak]}
    print_table(
        "Memory",
        ["", *(f"{size}, MB" for size in SIZES), "Growth"],
        [
            [name, f"{a / 1e6:.0f}", f"{b / 1e6:.0f}", f"{b / a:.1f}"]
            for name, (a, b) in sizes.items()
        ],
    )


if __name__ == "__main__":
    main()
