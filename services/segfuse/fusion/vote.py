"""The criterion `vote`: a weighted vote on classes, or on objects that are matched first."""

import numpy as np

from segfuse.core.arrays import Bools, Ints, group_sums
from segfuse.core.label_map import LabelMap
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.fusion import objects
from segfuse.fusion.ballots import Ballots
from segfuse.fusion.criteria import CommonFuseOptions
from segfuse.fusion.lines import with_lines
from segfuse.fusion.mean import fuse_probabilities
from segfuse.fusion.smoothing import smoothed
from segfuse.fusion.specks import specks
from segfuse.fusion.task import FusionTask, Verdict
from segfuse.inputs.kinds import has_background


def fuse(task: FusionTask, options: CommonFuseOptions) -> Verdict:
    quorum, first = options["quorum"], task.maps[0]
    if first.kind == "probabilities" and not quorum:
        return fuse_probabilities(task)
    ballots = ballots_of(task)
    allowed = ballots.quorate(quorum) if first.has_class_ids else objects.quorate(ballots, quorum)
    if options["keep_specks"] or (quorum and first.has_class_ids):
        fused = ballots.atoms.painted(ballots.winners(allowed=allowed))
    else:
        won = ballots.winners(allowed=allowed & ~_is_outvoted_background(ballots, first))
        fused = _without_specks(won, allowed, ballots, task)
        if first.has_class_ids:
            fused = smoothed(fused, ballots) if fused.depth else with_lines(fused, ballots)
    if not first.has_class_ids:
        return Verdict(objects.numbered(fused, task))
    labels = ballots.label_map(fused, first.void)
    if first.kind == "probabilities":
        return fuse_probabilities(task, labels)
    return Verdict(labels, ballots.ids[1:], ballots.shares)


def ballots_of(task: FusionTask) -> Ballots:
    return (
        Ballots.of(task.maps, task.weights) if task.maps[0].has_class_ids else objects.matched(task)
    )


def _is_outvoted_background(ballots: Ballots, typical: LabelMap) -> Bools:
    """Where most maps see an object, it is kept even if they cannot agree on its class."""
    _, choice, share, _ = ballots.tally
    is_outvoted = (choice == ballots.background) & (share <= 0.5)
    return is_outvoted & (ballots.ids.size > 3 and has_background(typical))


def _without_specks(won: Ints, allowed: Bools, ballots: Ballots, task: FusionTask) -> Runs:
    """In a speck, the runner-up wins, wherever some map gave one."""
    atoms, (atom, choice, *_) = ballots.atoms, ballots.tally
    fused = atoms.painted(won)
    is_speck = specks(fused, task, ballots.background)
    if not is_speck.any():
        return fused
    is_other = (choice != won[atom]) & (allowed | (choice == ballots.background))
    second = np.where(group_sums(atom, is_other, won.size), ballots.winners(allowed=is_other), won)
    in_speck = fused._replace(labels=is_speck.astype(np.int32)).labels_within(atoms.runs.bounds)
    return relabel(
        atoms.runs, np.where(in_speck, second[atoms.runs.labels], won[atoms.runs.labels])
    )
