"""From maps of one kind to their consensus: weigh them, fuse them, and keep what explains it."""

from collections.abc import Callable
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import Threads
from segfuse.core.label_map import LabelMap
from segfuse.core.ordering import canonical_order
from segfuse.errors import InputError
from segfuse.fusion import regions
from segfuse.fusion.consensus import Consensus
from segfuse.fusion.criteria import CRITERIA, FuseOptions, checked_weights, suited_criterion
from segfuse.fusion.explanation import ComputedExplanation
from segfuse.fusion.naming import object_table
from segfuse.fusion.task import FusionTask, Verdict
from segfuse.fusion.weights import Reliability
from segfuse.inputs import Gathered

Settle = Callable[[Verdict, FusionTask, FuseOptions], Verdict]


def find_consensus(
    inputs: Gathered,
    criterion: str,
    options: FuseOptions,
    threads: int | None,
    progress: Progress,
    settle: Settle | None = None,
    device: Device = "cpu",
) -> Consensus:
    """`settle` has the last word on what the criterion found."""
    criterion = suited_criterion(inputs.kind) if criterion == "auto" else criterion
    if options["quorum"] and inputs.kind == "regions":
        raise InputError(
            f"quorum counts objects, and the maps were taken for regions, since {inputs.reason}: "
            "give kind='instances' or kind='classes'"
        )
    for name, each in zip(inputs.names, inputs.maps, strict=True):
        if each.dtype == np.uint64 and each.ids[1:].min(initial=0) < 0:
            raise InputError(f"{name} has an id of 2**63 or more: renumber it")
    given = checked_weights(options, len(inputs.maps))
    order = np.array(inputs.order or canonical_order(inputs.maps))
    order = order[np.argsort(-given[order], kind="stable")]
    with Threads(threads) as pool:
        reliability = Reliability.of([inputs.maps[index] for index in order], given[order], pool)
    outliers = reliability.outliers[order.argsort()] & (not options["quorum"])
    weights = given * ~outliers / np.mean((given * ~outliers)[order])
    order = order[np.lexsort((-reliability.scores, -weights[order]))][: np.count_nonzero(weights)]

    progress("fusion", 0.0)
    with Threads(threads) as pool:
        maps = [inputs.maps[index] for index in order]
        soft = [inputs.probabilities[index] for index in order]
        task = FusionTask(maps, weights[order], pool, progress, soft, device)
        chosen = CRITERIA[criterion]
        find = resolve_name(chosen.fuse)
        verdict = find(task, options) if chosen.votes else regions.fuse(find, task, options)
        verdict = settle(verdict, task, options) if settle else verdict

    rates = np.full((2, weights.size), np.nan)
    rates[:, order] = np.nan if verdict.rates is None else verdict.rates.T
    sensitivity, specificity = (None, None) if verdict.rates is None else rates
    fused = _with_meaning(verdict.fused, inputs)
    if inputs.kind == "instances" and inputs.has_stacks:
        fused = replace(fused, table=object_table(fused, maps, task.weights))
    explanation = ComputedExplanation(fused, inputs.maps, weights, verdict.probabilities, threads)
    about = inputs.kind, inputs.reason, criterion, inputs.names, weights, outliers, verdict.classes
    return Consensus(*about, sensitivity, specificity, explanation)


def _with_meaning(fused: LabelMap, inputs: Gathered) -> LabelMap:
    first = inputs.maps[0]
    dtype = np.result_type(*{each.dtype for each in inputs.maps})  # a float, if uint64 meets a sign
    return replace(
        fused,
        kind=inputs.kind,
        table=first.table if all(each.table is first.table for each in inputs.maps) else {},
        geometry=first.geometry,
        dtype=dtype if dtype.kind != "f" else np.dtype(np.int32),
    )
