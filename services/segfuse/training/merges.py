"""Fit the merge classifier on the pairs that it meets when it merges."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logit, xlogy
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from segfuse._runtime.threads import Threads
from segfuse.core import Runs
from segfuse.core.arrays import Doubles, Floats
from segfuse.core.label_map import VOID
from segfuse.errors import InputError
from segfuse.image.step_edges import find_step_edges
from segfuse.methods.hierarchy import features, rag
from segfuse.methods.hierarchy.evidence import gather
from segfuse.methods.hierarchy.merging import MergeClassifier, merge
from segfuse.methods.hierarchy.model import merge_classifier
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph
from segfuse.methods.model import Arrays
from segfuse.methods.nn.edge_network import EdgePrediction
from segfuse.methods.nn.layers import layers_of
from segfuse.training.augmentation import Random
from segfuse.training.examples import Example

HIDDEN = (64, 32)
PAIRS_PER_ROUND = 40  # early rounds have thousands, and matter least
PASSES = 2  # draws for each pair
BATCH = 1000
FEWEST_STEPS = 50
RATE = 0.003
PENALTY = 0.0006
LEAST_SPREAD = 1e-4  # of a feature that says anything in these images
STAKE_POWER = 0.35  # pairs weigh by the entropy at stake, but not so much that a few decide all
LEAN = 0.2  # logit towards keeping apart, which puts the best covering near level 0.5


class Case(NamedTuple):
    """An image that is ready to merge."""

    leaves: Runs
    graph: RegionAdjacencyGraph
    overlaps: sparse.coo_array
    """`[leaf, true region]`: shared pixels, divided by the number of annotators."""

    @classmethod
    def of(cls, example: Example, prediction: EdgePrediction) -> "Case":
        leaves, graph = gather(example.rgb, find_step_edges(example.rgb), prediction)
        pixels = leaves.decode().ravel()
        tables = [
            sparse.csr_array((1.0 * (truth != VOID), (pixels, truth)))
            for truth in example.truths.reshape(len(example.truths), -1)
        ]
        return cls(leaves, graph, sparse.hstack(tables, "coo") / len(tables))

    @property
    def shape(self) -> tuple[int, int]:
        return self.leaves.height, self.leaves.width


class Pairs(NamedTuple):
    features: Floats
    apart: Doubles
    """The mutual information of a pair's two sides and the true regions, as a share of its most.

    Merging lowers the variation of information exactly where this is under a half.
    """
    weights: Doubles


def fit_merges(cases: Sequence[Case], start: Arrays, random: Random, threads: Threads) -> Arrays:
    """Twice: on the pairs that the old classifier meets, and then on those of that fit too."""
    old = merge_classifier(layers_of(start)) if start else by_edge_strength
    first = pairs_met(cases, old, random, threads)
    better = merge_classifier(layers_of(fit_pairs([first], start, random)))
    return fit_pairs([first, pairs_met(cases, better, random, threads)], start, random)


def by_edge_strength(described: Floats) -> Floats:
    return logit(described[:, features.MEAN_EDGE].clip(1e-5, 1 - 1e-5))


def pairs_met(
    cases: Sequence[Case], classifier: MergeClassifier, random: Random, threads: Threads
) -> Pairs:
    """A sample of those whose two sides are both mostly labelled."""

    def of_case(job: tuple[Case, Random]) -> list[Pairs]:
        case, random = job
        leaves, truths = case.overlaps.coords
        met, owners = [], np.arange(len(case.graph.regions), dtype=np.int32)
        for each in merge(case.graph, case.shape, classifier):
            kept = random.permutation(each.logits.size)[:PAIRS_PER_ROUND]
            sides = each.graph.pairs[kept].T
            overlaps = sparse.csr_array(
                (case.overlaps.data, (owners[leaves], truths)), case.overlaps.shape
            )
            both = overlaps[sides.ravel()].toarray().reshape(2, kept.size, -1)
            labelled = both.sum(axis=2)
            is_known = (labelled > each.graph.regions[sides, rag.AREA] / 2).all(axis=0)
            stake = _mixing(*labelled[:, is_known])
            apart = 1 - _mixing(*both[:, is_known]).sum(axis=1) / stake
            met.append(Pairs(each.features[kept[is_known]], apart, stake**STAKE_POWER))
            owners = each.owners[owners]
        return met

    jobs = zip(cases, random.spawn(len(cases)), strict=True)
    return _joined([pairs for met in threads.map(of_case, jobs) for pairs in met])


def fit_pairs(
    sets: Sequence[Pairs], start: Arrays, random: Random, hidden_from: Collection[int] = ()
) -> Arrays:
    """The classifier's arrays. It is not shown the features whose numbers are `hidden_from` it."""
    pairs = _joined(sets)
    mean = pairs.features.mean(axis=0, dtype=np.float64)
    spread = pairs.features.std(axis=0, dtype=np.float64)
    gain = (spread > LEAST_SPREAD) / spread.clip(LEAST_SPREAD)
    gain[list(hidden_from)] = 0
    layers = [nn.Linear(*sides) for sides in pairwise((mean.size, *HIDDEN, 1))]
    for depth, layer in enumerate(layers if start else ()):
        weight, bias = start[f"merge.{depth}.weight"][0, 0], start[f"merge.{depth}.bias"]
        if depth == 0:
            weight, bias = weight * spread[:, None], bias + mean @ weight
        layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})

    model = nn.Sequential(*[each for layer in layers for each in (layer, nn.ReLU())][:-1])
    optimiser = torch.optim.Adam(model.parameters(), weight_decay=PENALTY, fused=True)
    inputs = torch.from_numpy((pairs.features - mean.astype("f")) * gain.astype("f"))
    apart = torch.tensor(pairs.apart.clip(0, 1), dtype=torch.float32)
    size = max(FEWEST_STEPS, PASSES * len(apart) // BATCH), BATCH
    draws = torch.tensor(random.choice(len(apart), size, p=pairs.weights / pairs.weights.sum()))
    for step, drawn in enumerate(draws):
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / len(draws))
        optimiser.zero_grad()
        cross_entropy(model(inputs[drawn])[:, 0] - LEAN, apart[drawn]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()

    arrays: dict[str, Floats] = {}
    for depth, layer in enumerate(layers):
        weight, bias = layer.weight.detach().numpy().T, layer.bias.detach().numpy()
        if depth == 0:
            weight, bias = weight * gain[:, None], bias - mean * gain @ weight
        arrays[f"merge.{depth}.weight"] = weight[None, None].astype(np.float32)
        arrays[f"merge.{depth}.bias"] = bias.astype(np.float32)
    return arrays


def _joined(sets: Sequence[Pairs]) -> Pairs:
    if not any(each.apart.size for each in sets):
        raise InputError("the labelled parts of the images are too small or plain to learn from")
    return Pairs(*map(np.concatenate, zip(*sets, strict=True)))


def _mixing(one: NDArray[Any], other: NDArray[Any]) -> Doubles:
    """The entropy of telling so many pixels from so many others, summed over them all."""
    return xlogy(one + other, one + other) - xlogy(one, one) - xlogy(other, other)
