"""Where work is done. Like the number of threads, it is no part of what is asked for."""

from importlib.util import find_spec
from typing import Literal, get_args

from segfuse.errors import InputError, ModelError

Device = Literal["cpu", "cuda"]
"""`cuda` is the first NVIDIA GPU that `CUDA_VISIBLE_DEVICES` leaves visible."""


def is_cuda(device: str) -> bool:
    """Whether a caller's device is the GPU; an `InputError` if it is none at all."""
    if device not in get_args(Device):
        raise InputError(
            f"device={device!r}: give 'cpu' or 'cuda', and choose a GPU with CUDA_VISIBLE_DEVICES"
        )
    return device == "cuda"


def require_cuda() -> None:
    """Raise a `ModelError` unless our kernels can run on a GPU here."""
    if not find_spec("numba_cuda"):
        raise ModelError(
            "the device cuda needs the extra segfuse[cuda]: "
            "in segfuse's folder, run pip install '.[cuda]'"
        )
    from numba import cuda

    if not cuda.is_available():
        cause = (cuda.cuda_error() or "NVVM, its compiler, is missing").strip().partition("\n")[0]
        raise ModelError(
            f"the device cuda cannot be used ({cause.rstrip('.')}): it needs an NVIDIA GPU, "
            "its driver and the extra segfuse[cuda]. The device cpu gives the same labels"
        )
