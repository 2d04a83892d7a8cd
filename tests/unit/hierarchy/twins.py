"""Slow, obvious twins of the choice of merges, a tree's redrawing, and the views' consensus."""

from itertools import combinations, groupby

import numpy as np

from tests.unit.engine import naive


def choose_merges(areas, pairs, weakest, most_growth):
    """The borders that one round removes, and each region's number after it."""
    groups, waiting, merged = [{region} for region in range(len(areas))], set(), []

    def group_of(region):
        return next(group for group in groups if region in group)

    def area_with(region):
        return sum(areas[member] for member in group_of(region))

    for border in weakest:
        sides = pairs[border].tolist()
        one, other = map(group_of, sides)
        if one is other:
            continue
        waiting |= {side for side in sides if area_with(side) > most_growth * areas[side]}
        if waiting.intersection(sides):
            waiting.add(min(sides, key=area_with))
        else:
            groups.remove(other)
            one |= other
            merged.append(border)
    groups.sort(key=min)
    return merged, [groups.index(group_of(region)) for region in range(len(areas))]


def absorb_small_pieces(drawing, rgb, min_piece, likeness):
    """The connected pieces, once each small one has joined the neighbour that it is most like.

    Also says whether two neighbours ever tied.
    """
    pieces, colours, tied = naive.components(drawing), _run_colours(drawing, rgb), False
    for piece in np.argsort(np.bincount(pieces.ravel())[1:], kind="stable") + 1:
        if np.count_nonzero(pieces == piece) > min_piece:
            continue
        pull = np.zeros(pieces.max() + 1, int)
        for y, x in np.argwhere(pieces == piece):
            for near in (y, x - 1), (y, x + 1), (y - 1, x), (y + 1, x):
                if near[0] in range(pieces.shape[0]) and near[1] in range(pieces.shape[1]):
                    difference = np.abs(colours[y, x] - colours[near]).sum()
                    pull[pieces[near]] += 1 + likeness // (1 + difference)
        pull[[0, piece]] = 0
        if pull.any():
            tied |= np.count_nonzero(pull == pull.max()) > 1
            pieces[pieces == piece] = pull.argmax()
    return naive.in_reading_order(pieces), tied


def _run_colours(drawing, rgb):
    """At each pixel, the colour in the middle of its row's run of one label."""
    colours = rgb.astype(int)
    for y, row in enumerate(drawing):
        for _, run in groupby(range(row.size), row.__getitem__):
            columns = list(run)
            colours[y, columns] = rgb[y, columns[len(columns) // 2]]
    return colours


def redrawn_cut(heights, drawing, pieces, level):
    """Each piece stands for the leaf of its largest part. Touching ones join as their leaves do."""
    parts, regions = naive.components(drawing), np.zeros_like(drawing)
    for piece in range(1, pieces.max() + 1):
        largest = np.bincount(parts[pieces == piece]).argmax()
        leaf = drawing[parts == largest][0]
        regions[pieces == piece] = 1 + np.count_nonzero(heights[: leaf - 1] > level)
    return naive.components(regions)


def ultrametric(tree):
    """`[pixel, pixel]`: the level that joins the two."""
    count = tree.heights.size + 1
    levels = np.zeros((count, count))
    for one, other in combinations(range(count), 2):
        levels[one, other] = levels[other, one] = tree.heights[one:other].max()
    leaves = tree.leaves.decode().ravel() - 1
    return levels[np.ix_(leaves, leaves)]


def average_linkage(leaves, distances):
    """The `ultrametric` from always joining the two touching regions whose pixels are closest."""
    regions, levels = leaves.copy(), np.zeros_like(distances)

    def between(one, other):
        return np.ix_(regions.ravel() == one, regions.ravel() == other)

    while regions.min() < regions.max():
        touching = np.argwhere(naive.borders(regions) * ~np.eye(regions.max() + 1, dtype=bool))
        one, other = min(touching.tolist(), key=lambda pair: distances[between(*pair)].mean())
        inner = (levels[between(side, side)].max() for side in (one, other))
        level = max(distances[between(one, other)].mean(), *inner)
        levels[between(one, other)] = levels[between(other, one)] = level
        regions[regions == other] = one
    return levels
