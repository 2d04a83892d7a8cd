"""Where work is done. Like the number of threads, it is no part of what is asked for."""

from typing import Literal, get_args

from segfuse.errors import InputError

Device = Literal["cpu", "cuda"]
"""`cuda` is the first NVIDIA GPU that `CUDA_VISIBLE_DEVICES` leaves visible."""


def is_cuda(device: str) -> bool:
    """Whether a caller's device is the GPU; an `InputError` if it is none at all."""
    if device not in get_args(Device):
        raise InputError(
            f"device={device!r}: give 'cpu' or 'cuda', and choose a GPU with CUDA_VISIBLE_DEVICES"
        )
    return device == "cuda"
