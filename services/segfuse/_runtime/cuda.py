"""How kernels run on a GPU. They call the CPU's `@inline` steps, which Numba compiles for both."""

from functools import wraps
from typing import Any, TypeVar, cast

import numba.cuda
import numpy as np
from numba.cuda.cudadrv import driver
from numpy.typing import DTypeLike, NDArray

from segfuse._runtime.jit import Function, cached

Arrays = TypeVar("Arrays")

cuda: Any = numba.cuda
IS_SIMULATED = cuda.core.config.ENABLE_CUDASIM

BLOCKS, THREADS = 4096, 256  # of every launch, whatever its size: see `each`


def cuda_kernel(function: Function) -> Function:
    """Compile on first use, and cache on disk. A call queues a launch, and does not wait."""
    compiled = cuda.jit(function)
    if not IS_SIMULATED:
        cached(compiled)

    @wraps(compiled, updated=())
    def launch(*arguments: Any) -> None:
        compiled[BLOCKS, THREADS](*arguments)

    return cast(Function, launch)


def cuda_step(function: Function) -> Function:
    """Compile a step of a kernel that uses what only a GPU has."""
    return cast(Function, cuda.jit(device=True)(function))


@cuda_step
def each(count: int) -> range:
    """This thread's share of the numbers under `count`: a grid-stride loop."""
    return range(cuda.grid(1), count, cuda.gridsize(1))


@cuda_step
def each_in_block(count: int) -> range:
    """The same, where one block does them all."""
    return range(cuda.threadIdx.x, count, cuda.blockDim.x)


def upload(arrays: Arrays) -> Arrays:
    """A copy on the GPU of an array, or of a `NamedTuple` of arrays, numbers and such tuples."""
    if isinstance(arrays, tuple):
        return type(arrays)(*map(upload, arrays))
    return cuda.to_device(arrays) if isinstance(arrays, np.ndarray) else arrays


def download(array: NDArray[Any]) -> NDArray[Any]:
    """A copy of an array on the GPU, once the launches before have ended."""
    return cast(Any, array).copy_to_host()


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array on the GPU."""
    array = cuda.device_array(shape, dtype)
    driver.device_memset(array, 0, array.nbytes)
    return array
