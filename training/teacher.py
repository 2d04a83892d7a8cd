"""The masks that SAM 2.1 finds in a photo, when it is asked at each point of a grid."""

from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import interpolate

SAM = "facebook/sam2.1-hiera-tiny"
SIDE = 1024  # at which SAM sees a photo
WORKING_SIZE = 512
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
POINTS_AT_ONCE = 100
LEAST_SCORE, LEAST_STABILITY = 0.6, 0.8
SAME = 0.8  # the IoU above which only the better of two masks is kept


@cache
def _sam(device: str) -> Any:
    from transformers import Sam2Model

    return Sam2Model.from_pretrained(SAM, dtype=torch.bfloat16).to(device).eval()


@torch.inference_mode()
def masks_of(rgb: NDArray[np.uint8], across: int, device: str) -> NDArray[np.bool_]:
    """`[mask, y, x]` at the working size, from so many points `across` and down. They overlap."""
    sam = _sam(device)
    pixels = torch.from_numpy(cv2.resize(rgb, (SIDE, SIDE))).to(device) / 255
    pixels = (pixels - pixels.new_tensor(MEAN)) / pixels.new_tensor(SPREAD)
    embeddings = sam.get_image_embeddings(pixels.permute(2, 0, 1)[None].bfloat16())
    places = (torch.arange(across, device=device) + 0.5) * SIDE / across
    found = []
    for points in torch.split(torch.cartesian_prod(places, places), POINTS_AT_ONCE):
        answer = sam(image_embeddings=embeddings, input_points=points[None, :, None])
        logits, scores = answer.pred_masks.flatten(0, 2), answer.iou_scores.flatten().float()
        stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2))
        good = (scores >= LEAST_SCORE) & (stability >= LEAST_STABILITY)
        found.append((logits[good], scores[good]))
    logits, scores = map(torch.cat, zip(*found, strict=True))
    kept = _distinct(logits > 0, scores)
    shape = [round(side * min(1, WORKING_SIZE / max(rgb.shape))) for side in rgb.shape[:2]]
    enlarged = interpolate(logits[kept, None].float(), shape, mode="bilinear")[:, 0]
    return (enlarged > 0).cpu().numpy()


def _distinct(masks: torch.Tensor, scores: torch.Tensor) -> list[int]:
    """Non-maximum suppression."""
    flat = masks.flatten(1).float()
    shared = flat @ flat.T
    areas = shared.diagonal()
    is_same = (shared > SAME * (areas[:, None] + areas - shared)).cpu().numpy()
    kept: list[int] = []
    for mask in scores.argsort(descending=True, stable=True).tolist():
        if not is_same[mask, kept].any():
            kept.append(mask)
    return kept
