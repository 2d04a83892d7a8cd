"""Prints the PTX of every CUDA kernel, for the types that it is launched with. It needs no GPU."""

from types import SimpleNamespace

import numpy as np
from numba import cuda

from segfuse._runtime import cuda as runtime

OLDEST_GPU = SimpleNamespace(compute_capability=(7, 5))


def compile_instead(function):
    def launch(*arguments):
        types = tuple(map(cuda.typing.typeof.typeof, arguments))
        print(cuda.compile_ptx(function, types, cc=OLDEST_GPU.compute_capability)[0])

    return launch


def main():
    cuda.dispatcher.get_current_device = lambda: OLDEST_GPU
    runtime.cuda_kernel, runtime.zeros = compile_instead, np.zeros
    runtime.upload = runtime.download = runtime.clear = lambda arrays, *others: arrays
    import segfuse
    from segfuse.fusion.fmeasure import icm
    from segfuse.methods.fmbfm.ensemble import CudaFmbfmEnsemble

    icm.BATCHES, icm.FEWEST_PATCHES_ON_GPU = 1, 0
    CudaFmbfmEnsemble(np.zeros((8, 8, 3), np.uint8), 0, ["rgb"]).members("rgb", 2, 0)
    halves = segfuse.core.Runs.encode(np.int32([[1, 2]]))
    icm.fuse([halves], alpha=0.5, tau=16, tolerance=2, device="cuda")


if __name__ == "__main__":
    main()
