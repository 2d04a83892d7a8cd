"""Rebuild the weights of `select`, for a shipped model."""

import argparse
import math
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from segfuse.methods import SHIPPED_MODELS, load_model
from segfuse.methods.selection.networks import WEIGHTS
from segfuse.training.descent import Descent
from segfuse_cli.console import one_step, progress_bar
from training.selection.cases import cases
from training.selection.fitting import fit_selection
from training.selection.objects import find_objects
from training.sources import read

STEPS = 8_000
PICTURES = 2_000


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.selection", description=__doc__)
    parser.add_argument("model", choices=SHIPPED_MODELS, help="which segments the pictures")
    parser.add_argument(
        "folders", type=Path, nargs="+", help="of photos and of their labels, in turn"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--pictures", type=int, default=PICTURES, help="to make from the photos")
    parser.add_argument("--output", type=Path, help="by default the package's own file")
    asked = parser.parse_args()

    torch.set_num_threads(1)  # with more, sums depend on how many there are
    torch.set_flush_denormal(True)
    threadpool_limits(1)
    cv2.setNumThreads(0)
    examples = chain(*map(read, asked.folders[::2], asked.folders[1::2]))
    model, found = load_model(asked.model), map(find_objects, examples)
    photos = [photo for photo in found if photo.weights.sum() > 0]
    plain = list(cases(photos, model, "hierarchy", asked.pictures * 4 // 5, asked.seed))
    deep = list(cases(photos, model, "deep", asked.pictures // 5, asked.seed + 1))
    with progress_bar("Fitting", 1) as advance:
        descent = Descent(asked.steps, math.inf, one_step(advance))
        networks = fit_selection(plain + 3 * deep, descent, asked.seed)
    output = asked.output or WEIGHTS / f"{asked.model}.npz"
    np.savez_compressed(output, allow_pickle=False, **networks.arrays())


if __name__ == "__main__":
    main()
