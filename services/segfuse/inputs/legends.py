"""Giving the same class the same id in every map, by its name or its colour."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from segfuse.core.label_map import LabelMap, SegmentInfo, free_id
from segfuse.errors import InputError
from segfuse.io.colours import has_colour_ids, id_of

WHITES = {1, 255, 65535, 0xFFFFFF}  # how tools save the inside of a binary mask

UNNAMED = re.compile(r"Segment_\d+")  # what Slicer calls a new segment
BLACK = 0, 0, 0

Legend = Mapping[int, Hashable]
"""What each id of one map stands for."""


def with_common_ids(maps: Sequence[LabelMap], void: int | None, by_name: bool) -> list[LabelMap]:
    """The maps with one id for each name or colour, for a mask's inside, and for their void."""
    maps = list(map(_on_background, maps))
    if any(each.table for each in maps):
        maps = _by_colour(_by_name(maps) if by_name else maps)
    maps = [LabelMap.of(each, void) for each in maps]
    insides = {id_ for each in maps for id_ in _used(each)} - {0}
    colours = {id_ for each in maps if has_colour_ids(each) for id_ in _used(each)} - WHITES
    is_one_thing = insides <= WHITES or (len(insides) == 2 and insides - colours == {1})
    if len(insides) > 1 and is_one_thing and all(each.foreground.size < 2 for each in maps):
        inside = min(insides - WHITES or insides)
        maps = [_renumbered(each, dict.fromkeys(insides, inside)) for each in maps]
    return _with_one_void(maps)


def check_names(maps: Sequence[LabelMap], names: Sequence[str]) -> None:
    """An id with two names that the other map does not know may be two classes, or one."""
    first: dict[int, tuple[str, str]] = {}
    users = Counter(info.name for each in maps for info in set(each.table.values()))
    for name, each in zip(names, maps, strict=True):
        for id_ in _used(each):
            own = each.info(id_).name
            if own and users[own] == 1 and not UNNAMED.fullmatch(own):
                other, theirs = first.setdefault(id_, (name, own))
                if theirs.casefold() != own.casefold():
                    raise InputError(
                        f"id {id_} is {theirs!r} in {other}, but {own!r} in {name}: give the "
                        "classes their own ids, or give kind='classes' if they are the same"
                    )


def common_table(maps: Sequence[LabelMap]) -> dict[int, SegmentInfo]:
    """For each id, what most maps say of it. A grey that only repeats the id says nothing."""
    said = Counter(entry for each in maps for entry in each.table.items())
    rising = sorted(said, key=lambda entry: (bool(entry[1].name), said[entry], repr(entry)))
    return {id_: info for id_, info in rising if info != SegmentInfo(colour=(id_, id_, id_))}


def _on_background(mask: LabelMap) -> LabelMap:
    """A binary mask with 0 for its black, or for its transparent part if it is painted in black."""
    if mask.present.size != 2:
        return mask
    first, second = _used(mask)
    if first == -1 and second == 0 and mask.info(0).colour == BLACK:
        return replace(_renumbered(mask, {-1: 0, 0: 1}), table={})
    if first == 0 and mask.info(second).colour == BLACK != mask.info(0).colour:
        return _renumbered(mask, {0: second, second: 0})  # a palette in the order of frequency
    return mask


def _by_name(maps: Sequence[LabelMap]) -> list[LabelMap]:
    legends = [{id_: each.info(id_).name for id_ in _used(each) if id_} for each in maps]
    named = [legend if _is_whole(legend) else {} for legend in legends]
    return _matched(maps, named, named) if _conflict(named) else list(maps)


def _by_colour(maps: Sequence[LabelMap]) -> list[LabelMap]:
    if any(info.name for each in maps for info in each.table.values()):
        return list(maps)
    is_rgb = list(map(has_colour_ids, maps))
    palettes = [
        {id_: info.colour for id_, info in each.table.items()}
        for each, rgb in zip(maps, is_rgb, strict=True)
        if not rgb and any(info.colour != (id_,) * 3 for id_, info in each.table.items())
    ]
    legends = [{id_: each.info(id_).colour for id_ in _used(each)} for each in maps]
    if any(is_rgb) and not palettes:  # then 8-bit ids are greys, and no grey is a red
        legends = [
            {id_: (id_,) * 3 for id_ in legend}
            if each.dtype == np.uint8 and each.ids[-1] > 1
            else legend
            for each, legend in zip(maps, legends, strict=True)
        ]
    legends = [legend if _is_whole(legend) else {} for legend in legends]
    if not (_conflict(legends) or any(is_rgb)):
        return list(maps)
    if not palettes:
        return _matched(maps, legends, [{id_of(c): c for c in each.values()} for each in legends])  # type: ignore[arg-type]
    return _matched(maps, legends, palettes)


def _matched(
    maps: Sequence[LabelMap], legends: Sequence[Legend], proposals: Sequence[Legend]
) -> list[LabelMap]:
    """Each name or colour gets the id that most proposals give it, or else a free one."""
    proposed = Counter(entry for proposal in proposals for entry in proposal.items())
    ids: dict[Hashable, int] = {}
    taken = set[int]()
    for id_, key in sorted(proposed, key=lambda entry: (-proposed[entry], entry[0], repr(entry))):
        if key not in ids and id_ not in taken:
            ids[key] = id_
            taken.add(id_)
    free = (id_ for id_ in count(1) if id_ not in taken)
    left = {key for legend in legends for key in legend.values()} - ids.keys()
    ids |= zip(sorted(left, key=repr), free, strict=False)
    return [
        _renumbered(each, {id_: ids[key] for id_, key in legend.items()})
        for each, legend in zip(maps, legends, strict=True)
    ]


def _renumbered(label_map: LabelMap, new: Mapping[int, int]) -> LabelMap:
    if all(old == id_ for old, id_ in new.items()):
        return label_map
    ids = [label_map.ids[0], *(new.get(id_, id_) for id_ in label_map.ids[1:].tolist())]
    table = {new[old]: info for old, info in label_map.table.items() if old in new}
    return replace(label_map.with_ids(np.array(ids)), table=table)


def _with_one_void(maps: Sequence[LabelMap]) -> list[LabelMap]:
    voids = {each.void for each in maps if each.void is not None}
    if not voids:
        return list(maps)
    used = np.concat([each.ids[each.present] for each in maps])
    unused = [void for void in voids if void not in used]
    void = max(unused) if unused else free_id(used, maps[0].dtype)
    return [LabelMap.of(each, void) for each in maps]


def _used(label_map: LabelMap) -> list[int]:
    return list(label_map.ids[label_map.present].tolist())


def _is_whole(legend: Legend) -> bool:
    return all(legend.values()) and len(set(legend.values())) == len(legend)


def _conflict(legends: Sequence[Legend]) -> bool:
    entries = {entry for legend in legends for entry in legend.items()}
    return len({key for _, key in entries}) < len(entries)
