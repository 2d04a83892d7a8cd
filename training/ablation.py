"""What each family of features adds: refit the merge model without it, and score it on `val`.

python -m training.ablation BSDS500
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from segfuse._runtime.threads import Threads
from segfuse.methods import load_model
from segfuse.methods.hierarchy.features import families
from segfuse.methods.hierarchy.merging import MergeClassifier, merge
from segfuse.methods.hierarchy.model import layers_for, merge_classifier
from segfuse.methods.hierarchy.tree import hierarchy_of
from segfuse.methods.nn.edge_network import predict_edges, upsample_if_small
from segfuse.methods.nn.layers import layers_of
from segfuse.metrics.benchmark import Candidate, Record, score, summarise
from segfuse.metrics.truths import Truths
from segfuse.training.augmentation import varied
from segfuse.training.examples import Example
from segfuse.training.merges import LEAN, Case, Pairs, by_edge_strength, fit_pairs, pairs_met
from training.sources import read_berkeley

LAYERS = layers_for(load_model("berkeley"), "hierarchy")
SEEDS = 3
LEVELS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7)
WITHOUT = {
    "All features": [],
    "Without colour": ["colour"],
    "Without shape": ["shape"],
    "Without the edge map": ["edges"],
    "Without the embedding": ["embedding"],
    "Only colour and shape": ["edges", "embedding"],
    "Only shape": ["colour", "edges", "embedding"],
}


def main(bsds: Path) -> None:
    threadpool_limits(1)
    threads = Threads(1)
    val, random = read_berkeley(bsds, "val"), np.random.default_rng(0)
    fitted, held = _cases(varied(read_berkeley(bsds, "train"), 470, random)), _cases(val)
    truths, classifier = (
        [Truths(list(each.truths)) for each in val],
        merge_classifier(LAYERS),
    )
    sets = [pairs_met(fitted, each, random, threads) for each in (by_edge_strength, classifier)]
    held_pairs = pairs_met(held, classifier, random, threads)
    family = families(held[0].graph.starts.size - 1)

    print(
        "| Merge classifier | PRI | VoI | Covering | Boundary F | Log loss |\n" + "|---" * 6 + "|"
    )
    for title, left_out in WITHOUT.items():
        hidden = np.flatnonzero(np.isin(family, left_out)).tolist()
        classifiers = [
            merge_classifier(layers_of(fit_pairs(sets, {}, random, hidden))) for _ in range(SEEDS)
        ]
        figures = [
            [*_scores(held, truths, each), _log_loss(held_pairs, each)] for each in classifiers
        ]
        _print_row(title, np.mean(figures, axis=0).tolist())
    _print_row(
        "No classifier: merging by mean edge strength", _scores(held, truths, by_edge_strength)
    )


def _cases(examples: Sequence[Example]) -> list[Case]:
    return [Case.of(each, predict_edges(upsample_if_small(each.rgb), LAYERS)) for each in examples]


def _scores(
    cases: Sequence[Case], truths: Sequence[Truths], classifier: MergeClassifier
) -> list[float]:
    def record(case: Case, truth: Truths) -> Record:
        tree = hierarchy_of(case.leaves, merge(case.graph, case.shape, classifier))
        return score(Candidate.of_cuts(lambda level: tree.cut(level=level), LEVELS), truth)

    summary = summarise(list(map(record, cases, truths)))
    regions, boundaries = summary.regions, summary.boundaries
    assert regions
    assert boundaries
    return [regions.pri.ods, regions.voi.ods, regions.covering.ods, boundaries.f.ods]


def _log_loss(pairs: Pairs, classifier: MergeClassifier) -> float:
    logits = classifier(pairs.features) - LEAN
    return float(np.average(np.logaddexp(0, logits) - pairs.apart * logits, weights=pairs.weights))


def _print_row(title: str, figures: Sequence[float]) -> None:
    print(f"| {title} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
