"""Rebuild the weights of `select` from the `train` split of BSDS500."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from segfuse.methods.selection.networks import WEIGHTS
from training.examples import read_split
from training.selection.cases import cases
from training.selection.fitting import fit_selection
from training.selection.objects import find_objects

STEPS = 8_000
PICTURES = 2_400


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.selection", description=__doc__)
    parser.add_argument("bsds", type=Path, help="the folder of BSDS500")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--pictures", type=int, default=PICTURES, help="to make from the photos")
    parser.add_argument("--output", type=Path, default=WEIGHTS, help="the file for the weights")
    asked = parser.parse_args()

    torch.set_num_threads(1)  # with more, sums depend on how many there are
    torch.set_flush_denormal(True)
    threadpool_limits(1)
    cv2.setNumThreads(0)
    photos = [find_objects(example) for example in read_split(asked.bsds, "train")]
    plain = list(cases(photos, "hierarchy", asked.pictures * 3 // 4, asked.seed))
    deep = list(cases(photos, "deep", asked.pictures // 4, asked.seed + 1))
    networks = fit_selection(plain + 2 * deep, asked.steps, asked.seed)
    np.savez_compressed(asked.output, allow_pickle=False, **networks.arrays())


if __name__ == "__main__":
    main()
