"""A contact sheet of the ensemble: every member, with its weight in the fusion."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from segfuse.core.arrays import Bytes, Doubles
from segfuse.io.colours import colour_labels
from segfuse.methods.segmentation import Member

TILE_SIDE, LEAST_CELL_WIDTH, CAPTION_HEIGHT, GAP, BAR_HEIGHT = 176, 132, 28, 12, 4
MOST_COLUMNS = 10
PAPER, INK, FAINT_INK, TRACK, BAR = "#14171c", "#f2f4f7", "#a3acb9", "#2c323c", "#5eb1f2"


def contact_sheet(rgb: Bytes, members: Sequence[Member], weights: Doubles) -> Bytes:
    """The members in their order. Under each are its name and its weight, also as a bar."""
    scale = TILE_SIDE / max(rgb.shape[:2])
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    photo = np.asarray(cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA), np.uint8)

    cell_width = max(width, LEAST_CELL_WIDTH)
    step_x, step_y = cell_width + GAP, height + CAPTION_HEIGHT + GAP
    rows = math.ceil(len(members) / MOST_COLUMNS)
    columns = math.ceil(len(members) / rows)
    size = columns * step_x + GAP, rows * step_y + GAP
    sheet = Image.new("RGB", size, PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)

    for index, (member, weight) in enumerate(zip(members, weights, strict=True)):
        left, top = GAP + index % columns * step_x, GAP + index // columns * step_y
        sheet.paste(Image.fromarray(_tile(photo, member)), (left + (cell_width - width) // 2, top))
        right, bar = left + cell_width - 1, top + height + 3
        filled = left + (cell_width - 1) * weight / weights.max()
        draw.rectangle((left, bar, right, bar + BAR_HEIGHT - 1), TRACK)
        draw.rectangle((left, bar, filled, bar + BAR_HEIGHT - 1), BAR)
        baseline = top + height + CAPTION_HEIGHT - 4
        draw.text((left, baseline), member.name, FAINT_INK, font, anchor="ls")
        draw.text((right, baseline), f"{weight:.3f}", INK, font, anchor="rs")
    return np.array(sheet)


def _tile(photo: Bytes, member: Member) -> Bytes:
    """The member's regions in colour, with the photo showing through."""
    height, width = photo.shape[:2]
    colours = cv2.resize(
        colour_labels(member.labels), (width, height), interpolation=cv2.INTER_AREA
    )
    grey = cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.addWeighted(colours, 0.62, grey, 0.38, 0), np.uint8)
