"""Label Studio's brush masks: the image's RGBA bytes, as runs packed into a stream of bits.

A header gives the number of bytes, the bits in a value, and four sizes for lengths. Each block then
has a bit that says whether it repeats one value, two bits that pick a size, its length, and values.
"""

from collections.abc import Sequence

import numpy as np

from segfuse.core.masks import Mask
from segfuse.errors import InputError
from segfuse.io.annotations.model import reading

CHANNELS = 4
VALUE_BITS, LENGTH_BITS = 8, (3, 4, 8, 16)


def decode(packed: bytes, height: int, width: int) -> Mask:
    """The pixels that are over half as opaque as the most opaque: strokes have soft edges."""
    bits, position = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise InputError("its rle is cut short")
        return int(bits[position - count : position], 2)

    with reading("a brush mask"):
        left, value_bits = take(32), take(5) + 1
        length_bits = [take(4) + 1 for _ in LENGTH_BITS]
        if left != CHANNELS * height * width:
            raise InputError(f"its rle is not of its size, {width} x {height} pixels")
        values: list[int] = []
        lengths: list[int] = []
        while left:
            repeats, length = take(1), min(take(length_bits[take(2)]) + 1, left)
            lengths += [length] if repeats else [1] * length
            values += [take(value_bits) for _ in range(1 if repeats else length)]
            left -= length

    pixels = np.diff(np.cumsum(lengths) // CHANNELS, prepend=0)  # each pixel ends with its alpha
    alpha = np.array(values) * (pixels > 0)
    return Mask.of(np.repeat(alpha > alpha.max() / 2, pixels).reshape(height, width))


def encode(mask: Mask) -> Sequence[int]:
    fields = [f"{CHANNELS * mask.height * mask.width:032b}{VALUE_BITS - 1:05b}"]
    fields += [f"{bits - 1:04b}" for bits in LENGTH_BITS]
    longest = 2 ** LENGTH_BITS[-1]
    for index, count in enumerate((CHANNELS * Mask.of(mask.decode().T).counts).tolist()):
        for left in range(count, 0, -longest):
            length = min(left, longest) - 1
            size = next(size for size, bits in enumerate(LENGTH_BITS) if length < 2**bits)
            fields.append(f"1{size:02b}{length:0{LENGTH_BITS[size]}b}{255 * (index % 2):08b}")
    bits = "".join(fields)
    return list((int(bits, 2) << -len(bits) % 8).to_bytes(-(-len(bits) // 8)))
