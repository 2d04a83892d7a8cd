"""`segfuse.train` on 30 images of nuclei, scored on other nuclei; or its time on each device.

python -m benchmarks.training
python -m benchmarks.training --devices
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import segfuse
from benchmarks.berkeley import DATA, print_table
from segfuse.methods import SHIPPED_MODELS

NUCLEI = DATA / "nuclei"


def pairs(split):
    images = sorted((NUCLEI / split / "images").iterdir())
    return [(image, NUCLEI / split / "labels" / f"{image.stem}.png") for image in images]


def f1_on_val(model):
    """Pooled over the images, at the default level. The largest region is the background."""
    matched = objects = 0
    for image, file in pairs("val"):
        labels, truth = segfuse.segment(image, model=model).labels, segfuse.read_labels(file)
        labels = labels * (labels != np.bincount(labels.ravel()).argmax())
        count = sum(np.count_nonzero(np.unique(each)) for each in (labels, truth))
        matched += count * segfuse.evaluate(labels, truth, kind="instances").f1
        objects += count
    return matched / objects


def quality(folder, starts):
    for files in pairs("train")[:30]:
        for file in files:
            (folder / file.parent.name).mkdir(exist_ok=True)
            shutil.copy(file, folder / file.parent.name)
    for start in starts:
        began = time.perf_counter()
        training = segfuse.train(folder, folder / "mine.npz", start=start)
        seconds = time.perf_counter() - began
        scores = (f"{f1_on_val(model):.3f}" for model in (start, folder / "mine.npz"))
        yield [start, *scores, f"{training.after.level}", f"{training.steps}", f"{seconds:.0f}"]


def write_mosaics(folder):
    """Five images of 2,048 pixels a side, each of 64 small ones."""
    small = [(segfuse.read_image(i), segfuse.read_labels(t)) for i, t in pairs("train")]
    grey = [(np.atleast_3d(image)[:256, :256, 0], ids[:256, :256]) for image, ids in small]
    for n in range(5):
        chosen = [grey[k] for k in np.random.default_rng(n).permutation(len(grey))[:64]]
        ids = [(ids + 500.0 * k) * (ids > 0) for k, (_, ids) in enumerate(chosen)]
        for name, tiles in ("images", [image for image, _ in chosen]), ("labels", ids):
            mosaic = np.block([tiles[row : row + 8] for row in range(0, 64, 8)])
            kind = np.uint8 if name == "images" else np.uint16
            segfuse.write_labels(folder / name / f"{n}.tif", mosaic.astype(kind))


def times(folder, steps):
    def seconds(**options):
        began = time.perf_counter()
        segfuse.train(folder, folder / "mine.npz", minutes=60, batch=32, **options)
        return time.perf_counter() - began

    write_mosaics(folder)
    for device in ("cpu", "cuda"):
        seconds(device=device, steps=2, working_size=320)  # warm
    for size in (320, 2048):
        cpu, cuda = (seconds(device=d, steps=steps, working_size=size) for d in ("cpu", "cuda"))
        yield [f"{size}", f"{cpu:.1f}", f"{cuda:.1f}", f"{cpu / cuda:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--start", nargs="+", default=SHIPPED_MODELS)
    parser.add_argument("--devices", action="store_true", help="needs a CUDA device")
    parser.add_argument("--steps", type=int, default=100, help="with --devices")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if asked.devices:
            header = ["Working size", "CPU, s", "CUDA, s", "CPU / CUDA"]
            print_table("Training, 32 crops a step", header, list(times(Path(folder), asked.steps)))
        else:
            header = ["Start", "F1 before", "F1 after", "Level", "Steps", "Seconds"]
            print_table("Training on nuclei", header, list(quality(Path(folder), asked.start)))


if __name__ == "__main__":
    main()
