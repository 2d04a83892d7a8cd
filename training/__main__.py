"""Rebuild the shipped weights from the `train` split of BSDS500."""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from segfuse.methods.deep.context import predict_edges_with, summaries
from segfuse.methods.model import Arrays
from segfuse.methods.nn.edge_network import predict_edges, upsample_if_small
from segfuse.methods.nn.layers import layers_of
from training import deep
from training.drawings import assorted
from training.edges import fit_network
from training.examples import Example, read_split, varied
from training.merges import Case, fit_merges
from training.network import Decoder, Encoder, exported

STEPS = 24_000
DEEP_STEPS = 3_000
VARIANTS = 4  # of each photo, for the merge models and the decoder of `deep`


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("bsds", type=Path, help="the folder of BSDS500")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=STEPS, help="of the edge network's fit")
    parser.add_argument("--deep-steps", type=int, default=DEEP_STEPS, help="0 leaves out deep")
    parser.add_argument("--output", type=Path, required=True, help="the folder for the weights")
    parser.add_argument("--keep", type=Path, help="a file to save the network in, or take it from")
    asked = parser.parse_args()

    torch.set_num_threads(1)  # with more, sums depend on how many there are
    threadpool_limits(1)
    cv2.setNumThreads(0)
    asked.output.mkdir(parents=True, exist_ok=True)
    photos = read_split(asked.bsds, "train")
    examples = varied(photos, VARIANTS, asked.seed) + assorted(len(photos) // 8 + 1, asked.seed)

    network = _kept(asked.keep, lambda: fit_network(photos, asked.steps, asked.seed))
    _save(asked.output / "hierarchy.npz", _hierarchy(examples, network, asked.seed))
    if asked.deep_steps:
        components = deep.fit_components([deep.features_of(photo.rgb) for photo in photos[::4]])
        fitted = _deep(examples, network, components, asked.deep_steps, asked.seed)
        _save(asked.output / "deep.npz", fitted)


def _hierarchy(examples: list[Example], network: tuple[Encoder, Decoder], seed: int) -> Arrays:
    arrays = exported(network[0]) | exported(network[1])
    layers = layers_of(arrays)
    cases = [
        Case.of(each, predict_edges(upsample_if_small(each.rgb), layers), n)
        for n, each in enumerate(examples)
    ]
    return {**arrays, **fit_merges(cases, seed)}


def _deep(
    examples: list[Example],
    network: tuple[Encoder, Decoder],
    components: Arrays,
    steps: int,
    seed: int,
) -> Arrays:
    axes = layers_of(components)
    seen = [
        deep.Seen(e, summaries(deep.features_of(upsample_if_small(e.rgb)), axes)) for e in examples
    ]
    arrays = exported(deep.fit_decoder(seen, *network, steps, seed))
    layers = layers_of(exported(network[0]) | arrays)
    cases = [
        Case.of(example, predict_edges_with(summarised, upsample_if_small(example.rgb), layers), n)
        for n, (example, summarised) in enumerate(seen)
    ]
    return {**components, **arrays, **fit_merges(cases, seed)}


def _kept(file: Path | None, fit: Callable[[], tuple[Encoder, Decoder]]) -> tuple[Encoder, Decoder]:
    """The network takes most of the time, and work on the later steps need not repeat it."""
    if file and file.exists():
        network = Encoder(), Decoder()
        nn.ModuleList(network).eval().load_state_dict(torch.load(file))
        return network
    network = fit()
    if file:
        torch.save(nn.ModuleList(network).state_dict(), file)
    return network


def _save(file: Path, arrays: Arrays) -> None:
    np.savez_compressed(file, allow_pickle=False, **arrays)
    print(f"wrote {file}: {file.stat().st_size:,} bytes", flush=True)


if __name__ == "__main__":
    main()
