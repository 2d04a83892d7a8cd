"""The ids in a picture: grey values, the indices of a palette, or colours."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Labels
from segfuse.core.label_map import LabelMap, SegmentInfo, as_labels
from segfuse.errors import InputError
from segfuse.io.colours import colour_of
from segfuse.io.decoders.raster import Raster

MOST_COLOURS = 1 << 16  # that are entered in a table: more are no legend


def raster_map(raster: Raster) -> LabelMap:
    """The map, with the colour of each id where the file has one."""
    values, count = raster.values, raster.values.shape[2]
    if raster.may_be_pages and not raster.is_picture:
        raise InputError("the array has three axes: pick a slice of the first with the option page")
    if not raster.is_picture:
        raise InputError(f"the file holds {count} bands, and a label map has one: export it alone")
    if count > 2 and values.max() == 1 and (values.sum(axis=2) == 1).all():
        raise InputError("the array is one-hot, with a band for each class: save its argmax")

    hidden = values[..., -1] == 0 if count in (2, 4) else np.zeros((1, 1), bool)
    red = values[..., 0]
    is_grey = count < 3 or (((red == values[..., 1]) & (red == values[..., 2])) | hidden).all()
    ids = red if is_grey else _colour_ids(values)
    if hidden.any():
        ids = _with_transparent_as_one(as_labels(ids), hidden)
    label_map = LabelMap.of(*_with_void(ids, raster.no_data if count == 1 else None, raster.mask))
    if count == 1:
        return replace(label_map, table=_palette(raster))
    known = [id_ for id_ in label_map.ids[1:MOST_COLOURS].tolist() if id_ >= 0]
    colours = {id_: (id_, id_, id_) if is_grey else colour_of(id_) for id_ in known}
    table = {id_: SegmentInfo(colour=each) for id_, each in colours.items() if max(each) < 256}
    return replace(label_map, table=table)


def coverage(raster: Raster) -> NDArray[Any] | None:
    """The alpha of a mask that was painted in one colour with a soft brush."""
    if raster.values.shape[2] not in (2, 4) or raster.values.dtype != np.uint8:
        return None
    alpha = raster.values[..., -1]
    if np.count_nonzero(np.bincount(alpha.ravel())) < 4:
        return None
    solid = raster.values[alpha >= alpha.max() // 2, :-1]
    # Canvases store colours multiplied by alpha, which rounds them.
    return alpha if np.ptp(solid, axis=0).max() <= 4 else None


def _colour_ids(values: NDArray[Any]) -> Labels:
    if values.dtype.kind not in "ui" or values.min() < 0 or values.max() > 255:
        raise InputError(
            f"its {values.shape[2]} channels of {values.dtype} are not 8-bit colours: "
            "export one channel of ids"
        )
    ids = values[..., 2].astype(np.int32)
    for band in (1, 0):
        ids <<= 8
        ids += values[..., band].astype(np.uint8, copy=False)
    return ids


def _with_transparent_as_one(ids: Labels, hidden: Bools) -> Labels:
    """Transparent pixels are 0, or -1 where 0 is the id of visible ones."""
    return np.where(hidden, np.int8(-1), ids) if (ids[~hidden] == 0).any() else ids * ~hidden


def _with_void(
    ids: NDArray[Any], no_data: float | None, mask: Bools | None
) -> tuple[NDArray[Any], int | None]:
    """The ids and their void. That is -1 if the file marks missing pixels by what can be no id."""
    void = (
        int(no_data) if no_data is not None and abs(no_data) < 2**53 and no_data % 1 == 0 else None
    )
    missing = np.zeros((1, 1), bool) if mask is None else ~mask
    if no_data is not None and void is None:
        missing = missing | (ids == no_data) | (ids != ids)
    if not missing.any():
        return ids, void
    void = -1 if void is None else void
    return np.where(missing, np.array(void, np.min_scalar_type(void)), ids), void


def _palette(raster: Raster) -> dict[int, SegmentInfo]:
    if not raster.show or raster.values.dtype != np.uint8:
        return {}
    shown = raster.show(np.arange(256, dtype=np.uint8).reshape(1, -1, 1))[0, :, :3]
    if shown.shape[1] < 3:
        return {}
    count = (
        max(int(shown.nonzero()[0].max(initial=0)), int(raster.values.max())) + 1
    )  # then padding
    return {id_: SegmentInfo(colour=tuple(rgb)) for id_, rgb in enumerate(shown[:count].tolist())}
