"""A run of `fmbfm`."""

import math

import numpy as np

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress, within
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Indices, Ints
from segfuse.core.components import connected_components
from segfuse.core.runs import Runs
from segfuse.fusion.criteria import parse_criterion_options
from segfuse.fusion.fmeasure import icm
from segfuse.fusion.pipeline import find_consensus
from segfuse.image.picture import Picture
from segfuse.image.pyramid import Pyramid
from segfuse.inputs import gather
from segfuse.methods.fmbfm import SOFT_CONTOUR_RUNS, FmbfmOptions
from segfuse.methods.fmbfm.ensemble import CudaFmbfmEnsemble, FmbfmEnsemble
from segfuse.methods.method import capped_min_region
from segfuse.methods.segmentation import Member, Segmentation
from segfuse.methods.strength import mean_by_border


class FmbfmRun:
    """The ensemble's parts are its colour spaces; for soft contours, again with each k_max."""

    def __init__(self, picture: Picture, options: FmbfmOptions, device: Device = "cpu") -> None:
        self._options, self._device = options, device
        self._pyramid = Pyramid(picture, options["working_size"])
        rgb, seed = self._pyramid.working, options["seed"]
        self._ensemble = (
            CudaFmbfmEnsemble(rgb, seed, options["colour_spaces"])
            if device == "cuda"
            else FmbfmEnsemble(rgb, seed)
        )
        self._min_region = capped_min_region(options["min_region"], rgb.shape)
        self._fusions = SOFT_CONTOUR_RUNS if options["soft_contours"] else 1
        self._parts = {
            f"{space}+{extra}" if extra else space: (space, options["k_max"] + extra)
            for extra in range(self._fusions)
            for space in options["colour_spaces"]
        }

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self._parts)

    def generate(self, part: str) -> tuple[Member, ...]:
        return self._ensemble.members(*self._parts[part], self._min_region)

    def fuse(
        self, members: tuple[Member, ...], threads: Threads, progress: Progress
    ) -> Segmentation:
        size, results = len(members) // self._fusions, []
        for run in range(self._fusions):
            own = members[run * size :][:size]
            results.append(self._fusion(own, threads, within(progress, run, self._fusions)))

        progress("refinement", 0.0)
        first, *others = results
        labels, boundary = self._at_full_size(first)
        boundaries = np.zeros(labels.shape, np.float32)
        if self._options["soft_contours"]:
            boundaries.flat[boundary] = 1
            for other in others:
                boundaries.flat[self._at_full_size(other)[1]] += 1
            boundaries /= self._fusions
        else:
            support = first.support(self._pyramid.at_working_size(boundary))
            boundaries.flat[boundary] = mean_by_border(labels, boundary, support)
        return Segmentation(labels, boundaries, members[:size], first.weights, first.energy)

    def _at_full_size(self, fused: icm.FmeasureResult) -> tuple[Ints, Indices]:
        """The labels, and their boundary pixels."""
        cleaned = connected_components(Runs.encode(fused.labels), self._min_region)
        return self._pyramid.enlarge(cleaned, self._min_region)

    def _fusion(
        self, members: tuple[Member, ...], threads: Threads, progress: Progress
    ) -> icm.FmeasureResult:
        progress("fusion", 0.0)
        options, runs = self._options, [member.runs for member in members]
        alpha, tau, tolerance = options["alpha"], options["tau"], options["tolerance"]
        if options["criterion"] == "fmeasure":
            return icm.fuse(
                runs,
                alpha=alpha,
                tau=tau,
                tolerance=tolerance,
                threads=threads,
                device=self._device,
                progress=progress,
            )
        other = find_consensus(
            gather((member.labels for member in members), kind="regions"),
            options["criterion"],
            parse_criterion_options(options["criterion"], {}),
            threads.count,
            progress,
        )
        # Boundary strength is still the members' support, which the F-measure's problem holds.
        problem, energies = icm.pose(runs, alpha, math.inf, tolerance, threads, other.weights)
        labels = other.labels.astype(np.int32)
        return icm.FmeasureResult(labels, other.weights, energies, (), problem)
