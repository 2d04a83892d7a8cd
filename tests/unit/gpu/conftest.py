"""The tests of this folder use the GPU where there is one, and otherwise Numba's simulator."""

import os
import shutil
from importlib import import_module
from importlib.util import find_spec
from threading import Thread

import numpy as np
import pytest

KERNELS = "segfuse.methods.ensemble.cuda", "segfuse.fusion.fmeasure.cuda"


class SimulatedArray(np.ndarray):
    """The simulator's own arrays could not be passed to the steps that the CPU has compiled."""

    def copy_to_host(self):
        return np.array(self)


def to_simulated(array, to):
    to = np.empty_like(array).view(SimulatedArray) if to is None else to
    to[...] = array
    return to


def is_still_alive(thread):
    """The simulator polls its threads without a pause, which would keep the GIL from them."""
    thread.join(2e-4)
    return Thread.is_alive(thread)


@pytest.fixture(scope="session")
def is_simulated():
    if not find_spec("numba_cuda"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the extra cuda")
    with pytest.MonkeyPatch.context() as patch:
        if not shutil.which("nvidia-smi"):
            patch.setattr("numba.config.ENABLE_CUDASIM", True)  # it is read on import
        for module in KERNELS:
            import_module(module)
    return import_module("segfuse._runtime.cuda").IS_SIMULATED


@pytest.fixture
def scale(is_simulated, monkeypatch):
    """By how much to enlarge inputs. The simulator runs each CUDA thread as a thread of Python."""
    if not is_simulated:
        return 12
    for name, value in {
        "segfuse._runtime.cuda.BLOCKS": 2,
        "segfuse._runtime.cuda.THREADS": 2,
        "segfuse.methods.ensemble.windows.SAMPLES": 24,
        "numba.cuda.to_device": to_simulated,
        "numba.cuda.device_array": lambda *kind: np.ones(*kind).view(SimulatedArray),
        "numba.cuda.simulator.kernel.FakeWithinKernelCUDAArray": lambda array: array._ary,
        "numba.cuda.simulator.kernel.BlockThread.is_alive": is_still_alive,
    }.items():
        monkeypatch.setattr(name, value)
    return 1
