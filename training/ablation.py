"""What each family of features adds: refit the merge model without it, and score it on `val`.

python -m training.ablation BSDS500
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from segfuse.methods.hierarchy.features import families
from segfuse.methods.hierarchy.merging import MergeClassifier, merge
from segfuse.methods.hierarchy.model import merge_classifier, shipped
from segfuse.methods.hierarchy.tree import hierarchy_of
from segfuse.methods.nn.edge_network import predict_edges, upsample_if_small
from segfuse.methods.nn.layers import layers_of
from segfuse.metrics.benchmark import Candidate, Record, score, summarise
from segfuse.metrics.truths import Truths
from training.examples import Example, read_split, varied
from training.merges import LEAN, Case, Pairs, by_edge_strength, fit_pairs, pairs_met

SEEDS = 3
LEVELS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7)
WITHOUT = {
    "All features": [],
    "Without the ensemble": ["ensemble"],
    "Without colour": ["colour"],
    "Without the ensemble and colour": ["ensemble", "colour"],
    "Without shape": ["shape"],
    "Without the edge map": ["edges"],
    "Without the embedding": ["embedding"],
    "Only the ensemble and shape": ["colour", "edges", "embedding"],
    "Only shape": ["ensemble", "colour", "edges", "embedding"],
}


def main(bsds: Path) -> None:
    threadpool_limits(1)
    val, random = read_split(bsds, "val"), np.random.default_rng(0)
    fitted, held = _cases(varied(read_split(bsds, "train"), 2, 0)), _cases(val)
    truths, classifier = (
        [Truths(list(each.truths)) for each in val],
        merge_classifier(shipped("hierarchy")),
    )
    sets = [pairs_met(fitted, each, random) for each in (by_edge_strength, classifier)]
    held_pairs = pairs_met(held, classifier, random)
    family = families(held[0].graph.views.size - 1)

    print(
        "| Merge classifier | PRI | VoI | Covering | Boundary F | Log loss |\n" + "|---" * 6 + "|"
    )
    for title, left_out in WITHOUT.items():
        hidden = np.flatnonzero(np.isin(family, left_out)).tolist()
        classifiers = [
            merge_classifier(layers_of(fit_pairs(sets, seed, hidden))) for seed in range(SEEDS)
        ]
        figures = [
            [*_scores(held, truths, each), _log_loss(held_pairs, each)] for each in classifiers
        ]
        _print_row(title, np.mean(figures, axis=0).tolist())
    _print_row(
        "No classifier: merging by mean edge strength", _scores(held, truths, by_edge_strength)
    )


def _cases(examples: Sequence[Example]) -> list[Case]:
    return [
        Case.of(each, predict_edges(upsample_if_small(each.rgb), shipped("hierarchy")), 0)
        for each in examples
    ]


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
