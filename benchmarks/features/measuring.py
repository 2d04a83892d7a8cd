"""Measuring cases on one core, which the command and a whole service share. It needs Linux."""

import ctypes
import gc
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import cv2
import SimpleITK as sitk  # noqa: N813
from numba.core.event import install_recorder
from PIL import Image
from threadpoolctl import threadpool_limits

from segfuse_client import Client
from tests.cluster import SEGFUSE, Cluster

GROWTH = 10
REPEATED_FOR = 0.15  # seconds, of which the quickest round counts
LONG = 0.6  # seconds, from which one round is enough
ROUTES = "library", "command", "http"

# A process starts with its parent's peak of memory, so a small one starts the command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def megabytes(field, pids):
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(re.search(rf"{field}:\s*(\d+)", each)[1]) for each in statuses) / 1024


def cost_of_call(prepare, is_cold, others=()):
    """Of the call that `prepare` returns. Its memory is what it adds to us and the `others`."""
    if is_cold:
        prepare()()  # loads modules and kernels
    costs, pids, begun = [], [os.getpid(), *others], time.perf_counter()
    while not costs or time.perf_counter() - begun < (REPEATED_FOR if costs[1:] else LONG):
        call = prepare()
        if not costs:
            gc.collect(), gc.freeze()  # so that no later collection walks through all our modules
            ctypes.CDLL("libc.so.6").malloc_trim(0)  # or it could reuse memory that is counted
        for pid in pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
        before, start = megabytes("VmRSS", pids), time.perf_counter()
        with install_recorder("numba:compile") as compilations:
            call()
        if not compilations.buffer:
            costs.append(Cost(time.perf_counter() - start, megabytes("VmHWM", pids) - before))
    return Cost(min(costs).seconds, max(costs[0].megabytes, 0))


def cost_of_command(arguments):
    """Of the whole process."""
    command = [sys.executable, "-S", "-c", LAUNCHER, *SEGFUSE, *map(str, arguments)]
    # Or a checkout's modules would be compiled in every run, which no installation's are.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    for _ in range(2):
        ended = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        if "Compiling kernels" not in ended.stderr:
            break
    return Cost(*map(float, ended.stdout.split()))


class Bench(ExitStack):
    """One core, with its files and its service."""

    def __init__(self, core, routes, scale):
        super().__init__()
        os.sched_setaffinity(0, [core])
        cv2.setNumThreads(1), sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
        threadpool_limits(1)
        Image.MAX_IMAGE_PIXELS = None
        self.routes, self.scale = routes, scale
        self.folder = self.enter_context(TemporaryDirectory())
        self.made, self.service = cache(self._make), cache(self._serve)

    def measure(self, case):
        """The usual and the larger `Cost` by each route, of the peer, and of any step alone."""
        ways = ["peer", *(["step"] if case.step else [])]
        ways += [route for route in self.routes if hasattr(case.job, route)]
        usual = case.inputs.scaled(self.scale)
        small, large = self.made(usual), self.made(usual.scaled(GROWTH))
        costs = {}
        for way in ways:
            costs[way] = self._cost(case, way, small, True), self._cost(case, way, large, False)
        return costs

    def _cost(self, case, way, inputs, is_cold):
        job = case.job

        def prepare(call, is_saving=False):
            result = [job.result(*inputs)] if is_saving else []
            return partial(call, Path(mkdtemp(dir=folder)), *result, *inputs)

        with TemporaryDirectory(dir=self.folder) as folder:
            match way, case.step:
                case "peer", step:
                    return cost_of_call(partial(prepare, case.peer.call, step == "save"), is_cold)
                case "step", "read":
                    return cost_of_call(lambda: partial(job.read, *inputs), is_cold)
                case "step", "save":
                    return cost_of_call(partial(prepare, job.save, True), is_cold)
                case "library", _:
                    return cost_of_call(partial(prepare, job.library), is_cold)
                case "command", _:
                    return cost_of_command(job.command(folder, *inputs))
                case "http", _:
                    client, processes = self.service()
                    pids = [pid for each in processes for pid in each.family()]
                    return cost_of_call(partial(prepare, partial(job.http, client)), is_cold, pids)

    def _make(self, inputs):
        return inputs.make(Path(mkdtemp(dir=self.folder)), inputs.size, *inputs.variant)

    def _serve(self):
        cluster = self.enter_context(Cluster(mkdtemp(dir=self.folder)))
        url = str(cluster.api().base_url)
        cluster.start([*SEGFUSE, "worker"]).await_event("worker started")
        return self.enter_context(Client(url, trust_env=False)), cluster.processes
