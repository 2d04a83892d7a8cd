"""Superpixels: an exact number of small regions, which keep to a hierarchy's contours."""

from typing import Annotated, TypedDict

from pydantic import AfterValidator, Field, ValidationInfo

COMPACTNESS = 10.0


def _without_cut(count: int | None, earlier: ValidationInfo) -> int | None:
    for name in ("regions", "level"):
        if count is not None and earlier.data.get(name) is not None:
            raise ValueError(f"superpixels and {name} both say what the labels are: give only one")
    if count is not None and earlier.data.get("min_area"):
        raise ValueError("min_area is for cuts, and superpixels are no cut: give only one")
    return count


class SuperpixelOptions(TypedDict, total=False):
    """Superpixels in place of a cut."""

    superpixels: Annotated[
        int | None,
        Field(None, ge=1, le=250_000),
        AfterValidator(_without_cut),
        "In place of a cut, make exactly this many superpixels.",
    ]
    compactness: Annotated[
        float,
        Field(COMPACTNESS, ge=0, le=1000),
        "Higher makes superpixels rounder and more equal; lower, truer to the image.",
    ]
