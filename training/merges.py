"""Fit the merge model with scikit-learn, on the pairs that it meets when it merges."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logit, xlogy
from sklearn.neural_network import MLPClassifier

from segfuse.core import Runs
from segfuse.core.arrays import Doubles, Floats
from segfuse.methods.hierarchy import features
from segfuse.methods.hierarchy.ensemble import MEMBER_SPACES, HierarchyEnsemble
from segfuse.methods.hierarchy.evidence import gather
from segfuse.methods.hierarchy.merging import MergeClassifier, merge
from segfuse.methods.hierarchy.model import merge_classifier
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph
from segfuse.methods.model import Arrays
from segfuse.methods.nn.edge_network import EdgePrediction
from segfuse.methods.nn.layers import layers_of
from training.examples import Example

HIDDEN = (64, 32)
PAIRS_PER_ROUND = 40  # early rounds have thousands, and matter least
PASSES = 3  # draws for each pair
BATCH = 500
SLICES = 30  # of the draws, each at a lower rate
RATE = 0.002
PENALTY = 0.3
STAKE_POWER = 0.35  # pairs weigh by the entropy at stake, but not so much that a few decide all
LEAN = 0.2  # logit towards keeping apart, which puts the best covering on val at level 0.5


class Case(NamedTuple):
    """An image that is ready to merge."""

    leaves: Runs
    graph: RegionAdjacencyGraph
    overlaps: Floats
    """`[leaf, true region]`: shared pixels, divided by the number of annotators."""

    @classmethod
    def of(cls, example: Example, prediction: EdgePrediction, seed: int) -> "Case":
        ensemble = HierarchyEnsemble(example.rgb, seed)
        members = [ensemble.member(space).runs for space in MEMBER_SPACES]
        leaves, graph, _ = gather(example.rgb, prediction, members)
        pixels, ones = leaves.decode().ravel(), np.ones(example.truths[0].size, np.float32)
        tables = [sparse.coo_array((ones, (pixels, truth.ravel()))) for truth in example.truths]
        return cls(leaves, graph, sparse.hstack(tables).toarray() / len(tables))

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


def fit_merges(cases: Sequence[Case], seed: int) -> Arrays:
    """Twice: on the pairs of plain merging by edge strength, and then on those of that fit too."""
    random = np.random.default_rng(seed)
    first = pairs_met(cases, by_edge_strength, random)
    second = pairs_met(cases, merge_classifier(layers_of(fit_pairs([first], seed))), random)
    return fit_pairs([first, second], seed)


def by_edge_strength(described: Floats) -> Floats:
    return logit(described[:, features.MEAN_EDGE].clip(1e-5, 1 - 1e-5))


def pairs_met(
    cases: Iterable[Case], classifier: MergeClassifier, random: np.random.Generator
) -> Pairs:
    met = []
    for case in cases:
        overlaps = case.overlaps.astype(np.float64)
        for each in merge(case.graph, case.shape, classifier):
            kept = random.permutation(each.logits.size)[:PAIRS_PER_ROUND]
            one, other = overlaps[each.graph.pairs[kept].T]
            stake = _mixing(one.sum(axis=1), other.sum(axis=1))
            apart = 1 - _mixing(one, other).sum(axis=1) / stake
            met.append((each.features[kept], apart, stake**STAKE_POWER))
            count = each.owners.size
            overlaps = (
                sparse.csc_array((np.ones(count), each.owners, np.arange(count + 1))) @ overlaps
            )
    return Pairs(*map(np.concatenate, zip(*met, strict=True)))


def fit_pairs(sets: Sequence[Pairs], seed: int, hidden_from: Collection[int] = ()) -> Arrays:
    """The merge model's arrays. It is not shown the features whose numbers are `hidden_from` it."""
    pairs = Pairs(*map(np.concatenate, zip(*sets, strict=True)))
    mean = pairs.features.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread = pairs.features.std(axis=0, dtype=np.float64).astype(np.float32)
    spread[spread == 0] = spread[list(hidden_from)] = np.inf

    random, chances = np.random.default_rng(seed), pairs.weights / pairs.weights.sum()
    model = MLPClassifier(
        HIDDEN, alpha=PENALTY, batch_size=BATCH, learning_rate_init=RATE, random_state=seed
    )
    size = SLICES, max(BATCH, PASSES * chances.size // SLICES)
    for done, drawn in enumerate(random.choice(chances.size, size, p=chances)):
        # A classifier takes no shares, so each draw is apart with the chance that its pair has.
        apart = random.random(drawn.size) < pairs.apart[drawn]
        model.partial_fit((pairs.features[drawn] - mean) / spread, apart, classes=[False, True])
        model._optimizer.learning_rate_init = RATE * (1 - (done + 1) / SLICES)

    weights, biases = model.coefs_, model.intercepts_
    weights[0] /= spread[:, None]
    biases[0] -= mean @ weights[0]
    biases[-1] += LEAN
    arrays: dict[str, Floats] = {}
    for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        arrays |= {f"merge.{depth}.weight": weight[None, None], f"merge.{depth}.bias": bias}
    return arrays


def _mixing(one: NDArray[Any], other: NDArray[Any]) -> Doubles:
    """The entropy of telling so many pixels from so many others, summed over them all."""
    return xlogy(one + other, one + other) - xlogy(one, one) - xlogy(other, other)
