"""Have SAM 2.1 label a folder of photos. The labels are a folder that `segfuse train` takes."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import segfuse
from segfuse.io import read_picture
from segfuse.training.examples import picked_labels
from training.annotators import ANNOTATORS, annotations

POINTS_ACROSS = 20


def main() -> None:
    from training.teacher import masks_of  # here, so that the other processes load no PyTorch

    parser = argparse.ArgumentParser("python -m training.labelling", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("labels", type=Path, help="the folder to fill; a rerun goes on")
    parser.add_argument("--device", default="cpu")
    asked = parser.parse_args()

    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        written = []
        for photo in sorted(asked.photos.rglob("*.jpg")):
            name = photo.relative_to(asked.photos).with_suffix(".png")
            files = [asked.labels / f"sam{n}" / name for n in range(len(ANNOTATORS))]
            if not files[-1].exists():
                rgb = read_picture(photo).rgb
                masks = masks_of(rgb, POINTS_ACROSS, asked.device)
                written.append(pool.submit(_write, masks, rgb.shape, files))
        for each in written:
            each.result()


def _write(masks: NDArray[np.bool_], shape: tuple[int, ...], files: list[Path]) -> None:
    for labels, file in zip(annotations(masks), files, strict=True):
        segfuse.write_labels(file, picked_labels(labels, shape))


if __name__ == "__main__":
    main()
