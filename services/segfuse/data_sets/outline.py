"""One mask from several drawings of an object.

The weighted vote says how large the mask is, and the blurred vote which disputed pixels it gets.
The blur evens out the jitter of single outlines. Alone it would wear away corners and thin parts.
"""

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Doubles, Floats, Longs
from segfuse.core.mask_stack import MaskStack

UNITS = 2**16  # of weight. Whole numbers add up exactly, in any order
BLUR = 1.5  # its standard deviation, in mean distances between the outlines
WIDEST_BLUR = 0.03  # of the object's size: a wider dispute is about a whole part, and no jitter


@kernel
def fused_outline(
    stack: MaskStack, members: Longs, shares: Doubles, width: int
) -> tuple[Longs, Doubles]:
    """The fused mask's counts, and each member's IoU with it. `shares` add up to 1."""
    are_boxes = True
    for member in members:
        left, top, right, bottom = stack.boxes[member]
        are_boxes &= 0 < stack.areas[member] == (right - left) * (bottom - top)
    if are_boxes:
        counts = _median_box(stack, members, shares, width)
    else:
        counts = _voted_mask(stack, members, shares, width)
    ious = np.empty(members.size)
    for place, member in enumerate(members):
        ious[place] = _iou(counts, stack.spans[stack.offsets[member] : stack.offsets[member + 1]])
    return counts, ious


@kernel
def _median_box(stack: MaskStack, members: Longs, shares: Doubles, width: int) -> Longs:
    """Boxes give a box. Each side is the weighted median, or halfway between two."""
    sides = np.empty(4, np.int64)
    for side in range(4):
        lowest, highest = 2**62, 0
        for member in members:
            here, before, after = stack.boxes[member, side], 0.0, 0.0
            for place, other in enumerate(members):
                before += shares[place] * (stack.boxes[other, side] < here)
                after += shares[place] * (stack.boxes[other, side] > here)
            if max(before, after) <= 0.5 + 1 / UNITS:
                lowest, highest = min(lowest, here), max(highest, here)
        sides[side] = (lowest + highest) // 2
    inside = np.ones((sides[2] - sides[0], sides[3] - sides[1]), np.float32)
    return _counts(inside, 1.0, sides[0], sides[1], stack.height, width)


@kernel
def _voted_mask(stack: MaskStack, members: Longs, shares: Doubles, width: int) -> Longs:
    left, top, right, bottom = width, stack.height, 0, 0
    for member in members:
        box = stack.boxes[member]
        left, top = min(left, max(box[0] - 1, 0)), min(top, max(box[1] - 1, 0))
        right, bottom = max(right, min(box[2] + 1, width)), max(bottom, box[3] + 1)
    votes = np.zeros((right - left, min(bottom, stack.height) - top), np.float32)
    total = np.float32(0)
    for place, member in enumerate(members):
        units = np.float32(max(round(shares[place] * UNITS), 1))
        total += units
        for span in range(stack.offsets[member], stack.offsets[member + 1]):
            pixel, end = stack.spans[span, 0], stack.spans[span, 1]
            while pixel < end:
                x, y = divmod(pixel, stack.height)
                length = min(end - pixel, stack.height - y)
                column = votes[x - left, y - top : y - top + length]
                for row in range(length):
                    column[row] += units
                pixel += length

    least = _rank_disputed(votes, total, members.size)
    return _counts(votes, least, left, top, stack.height, width)


@kernel
def _rank_disputed(votes: Floats, total: np.float32, voters: int) -> float:
    """Blur the votes on disputed pixels in place. Return the least vote that is then inside."""
    flat, rows = votes.reshape(-1), votes.shape[1]
    disputed, count, unanimous = np.empty(flat.size, np.int32), 0, 0
    for pixel in range(flat.size):
        disputed[count] = pixel
        count += (flat[pixel] > 0) & (flat[pixel] < total)
        unanimous += flat[pixel] == total
    won = doubt = 0.0
    for pixel in disputed[:count]:
        share = flat[pixel] / total
        won += min(max((share - 0.5) * voters + 0.5, 0.0), 1.0)  # so a tie counts half
        doubt += min(share, 1 - share)
    if round(won) == 0 and unanimous:
        return float(total)
    outline = _variation(flat[1:], flat[:-1]) + _variation(flat[rows:], flat[:-rows])
    sigma = min(BLUR * doubt * total / max(outline, 1), WIDEST_BLUR * np.sqrt(unanimous + won))

    blurred = _triangle_blur(votes, max(round(np.sqrt(6 * sigma**2 + 1)), 2))
    ranks = np.empty(count, np.float32)
    for place in range(count):
        x, y = divmod(disputed[place], np.int32(rows))
        ranks[place] = votes[x, y] = min(max(blurred[x, y], 1), total - 1)
    wanted = max(round(won), 1)
    least = np.partition(ranks, count - wanted)[count - wanted]
    above, tied = np.count_nonzero(ranks > least), np.count_nonzero(ranks == least)
    is_too_many = above + tied - wanted > wanted - above and above + unanimous > 0
    return float(least) + 1e-6 * is_too_many  # tied pixels go in or out together


@inline
def _variation(votes: Floats, beside: Floats) -> int:
    total = 0
    for pixel in range(votes.size):
        total += int(np.int32(abs(votes[pixel] - beside[pixel])))
    return total


@kernel
def _triangle_blur(values: Floats, size: int) -> Floats:
    """Two box filters along each axis, whose cost does not depend on their size."""
    one, other = np.empty_like(values), np.empty_like(values)
    sums = np.empty(max(values.shape))
    _box_filter(values, one, sums, size // 2, size)
    _box_filter(one, other, sums, (size - 1) // 2, size)
    one, other = one.reshape(values.shape[::-1]), np.ascontiguousarray(other.T)
    _box_filter(other, one, sums, size // 2, size)
    _box_filter(one, other, sums, (size - 1) // 2, size)
    return other.T


@inline
def _box_filter(values: Floats, means: Floats, sums: Doubles, before: int, size: int) -> None:
    """Along the first axis, whose ends are repeated."""
    last, across, scale = values.shape[0] - 1, values.shape[1], 1 / size
    sums[:] = 0
    for step in range(size):
        for each in range(across):
            sums[each] += values[min(max(step - before, 0), last), each]
    for line in range(last + 1):
        enters, leaves = values[min(line - before + size, last)], values[max(line - before, 0)]
        mean = means[line]
        for each in range(across):
            mean[each] = sums[each] * scale
            sums[each] += enters[each] - leaves[each]


@kernel
def _counts(votes: Floats, least: float, left: int, top: int, height: int, width: int) -> Longs:
    edges = [0]
    for x in range(votes.shape[0]):
        start, was_inside = (left + x) * height + top, False
        for y in range(votes.shape[1] + 1):
            is_inside = y < votes.shape[1] and votes[x, y] >= least
            if is_inside != was_inside:
                was_inside = is_inside
                if len(edges) > 1 and edges[-1] == start + y:  # it goes on in the next column
                    edges.pop()
                else:
                    edges.append(start + y)
    if edges[-1] < height * width:
        edges.append(height * width)
    counts = np.empty(len(edges) - 1, np.int64)
    for place in range(counts.size):
        counts[place] = edges[place + 1] - edges[place]
    return counts


@inline
def _iou(counts: Longs, spans: Longs) -> float:
    start = span = shared = both = 0
    for each in range(len(spans)):
        both += spans[each, 1] - spans[each, 0]
    for place in range(1, counts.size, 2):
        start += counts[place - 1]
        end = start + counts[place]
        while span < len(spans) and spans[span, 0] < end:
            shared += max(min(end, spans[span, 1]) - max(start, spans[span, 0]), 0)
            if spans[span, 1] > end:
                break
            span += 1
        both, start = both + counts[place], end
    return shared / (both - shared)
