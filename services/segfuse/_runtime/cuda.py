"""How kernels run on a GPU. They call the CPU's `@inline` steps, which Numba compiles for both."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import repeat
from typing import Any, TypeVar, cast

import numba.cuda
import numpy as np
from numba.cuda.cudadrv import driver
from numpy.typing import DTypeLike, NDArray

from segfuse._runtime.jit import Function
from segfuse._runtime.kernel_cache import cached

Arrays = TypeVar("Arrays")

cuda: Any = numba.cuda
IS_SIMULATED = cuda.core.config.ENABLE_CUDASIM

BLOCKS, THREADS = 8192, 256  # of every launch, whatever its size: see `each`
OUT_OF_MEMORY = 2  # the driver's code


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


@contextmanager
def _allocating() -> Iterator[None]:
    try:
        yield
    except driver.CudaAPIError as error:
        if error.code == OUT_OF_MEMORY:
            raise MemoryError("the GPU has too little free memory") from error
        raise


@_allocating()
def upload(arrays: Arrays, to: Any = None) -> Arrays:
    """A copy on the GPU of an array, or of a `NamedTuple` of arrays, numbers and such tuples.

    Refreshing the arrays of an earlier copy, `to`, is quicker than making another.
    """
    if isinstance(arrays, tuple):
        return type(arrays)(*map(upload, arrays, to or repeat(None)))
    return cuda.to_device(arrays, to=to) if isinstance(arrays, np.ndarray) else arrays


def download(array: NDArray[Any]) -> NDArray[Any]:
    """A copy of an array on the GPU, once the launches before have ended."""
    return cast(Any, array).copy_to_host()


@_allocating()
def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array on the GPU."""
    array = cuda.device_array(shape, dtype)
    clear(array)
    return array


def clear(*arrays: NDArray[Any]) -> None:
    for array in arrays:
        driver.device_memset(array, 0, array.nbytes)
