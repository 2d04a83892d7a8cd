"""Giving the masks of one class the same category in every stack."""

from collections.abc import Sequence
from dataclasses import replace

from segfuse.core.masks import Mask
from segfuse.inputs.sources import Content


def with_common_categories(contents: Sequence[Content]) -> tuple[Content, ...]:
    """Classes keep their ids if all files agree on them. If not, they are numbered by name.

    A result list has only ids, and takes the names that the other files agree on.
    """
    masks = [mask for each in contents if isinstance(each, Sequence) for mask in each]
    named = {(mask.name, mask.category) for mask in masks if mask.name}
    ids, names = dict(named), {id_: name for name, id_ in named}
    if not (len(named) == len(ids) == len(names) and all(names)):
        last = max((mask.category or 0 for mask in masks if not mask.name), default=0)
        ids, names = {name: id_ for id_, name in enumerate(sorted(ids), last + 1)}, {}

    def completed(mask: Mask) -> Mask:
        name = mask.name or names.get(mask.category)
        return replace(mask, name=name, category=ids[name]) if name else mask

    return tuple(
        list(map(completed, each)) if isinstance(each, Sequence) else each for each in contents
    )
