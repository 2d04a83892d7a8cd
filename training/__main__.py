"""Rebuild a shipped model from random weights, with the code of `segfuse train`."""

import argparse
import math
from pathlib import Path

from segfuse._runtime.threads import Threads
from segfuse.core.hierarchy import DEFAULT_LEVEL
from segfuse.core.options import parse_options
from segfuse.io import write_atomically
from segfuse.methods.model import SHIPPED_FOLDER, ModelCard, encode_model
from segfuse.training.fitting import Fit
from segfuse.training.options import FitOptions
from segfuse_cli.console import share_bar
from training.drawings import assorted
from training.sources import read, read_berkeley

DRAWINGS = 30  # of each kind
NUCLEI_WEIGHT = 0.2
FITTED_ON = {
    "berkeley": "The 200 train photos of BSDS500 (for non-commercial research and education), "
    "and generated drawings",
    "open": "291 photos (CC BY-SA 4.0, Unsplash licence) model-labelled by SAM 2.1 (Apache 2.0), "
    "100 images of nuclei (CC0), and generated drawings",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    models = parser.add_subparsers(dest="name", required=True)
    berkeley, open_ = models.add_parser("berkeley"), models.add_parser("open")
    berkeley.add_argument("bsds", type=Path, help="the folder of BSDS500")
    open_.add_argument("photos", type=Path, help="the folder of photos")
    open_.add_argument("labels", type=Path, help="the folder that training.labelling filled")
    open_.add_argument("nuclei", type=Path, help="a folder with images/ and labels/")
    for each, steps, batch in (berkeley, 24_000, 6), (open_, 5_800, 64):
        each.add_argument("--steps", type=int, default=steps)
        each.add_argument("--batch", type=int, default=batch)
        each.add_argument("--method", default="deep", help="hierarchy leaves out deep")
        each.add_argument("--seed", type=int, default=0)
        each.add_argument("--device", default="cpu")
        each.add_argument("--output", type=Path, help="by default the package's own file")
    asked = parser.parse_args()

    examples = assorted(DRAWINGS, asked.seed)
    if asked.name == "berkeley":
        examples += read_berkeley(asked.bsds, "train")
    else:
        examples += read(asked.photos, asked.labels)
        examples += read(asked.nuclei / "images", asked.nuclei / "labels", NUCLEI_WEIGHT)
    given = {name: vars(asked)[name] for name in ("steps", "batch", "method", "seed")}
    options = parse_options(FitOptions, given)
    with Threads() as threads, share_bar("Fitting") as progress:
        parts = Fit(examples, {}, options, math.inf, threads, asked.device, progress).run()
    levels = dict.fromkeys(parts, DEFAULT_LEVEL)
    card = ModelCard(levels=levels, fitted_on=FITTED_ON[asked.name], selection=asked.name)
    output = asked.output or SHIPPED_FOLDER / f"{asked.name}.npz"
    write_atomically(output, encode_model(card, parts))


if __name__ == "__main__":
    main()
