"""A scene and its labels at the size of a screen, from one pass over each."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse import SceneSegmentation
from segfuse.image import Picture, Scene
from segfuse_shared.scenes import overview_step

WINDOW_SIDE = 1024


def reduced_picture(scene: Scene) -> Picture:
    step = overview_step(*scene.shape)
    shape = [math.ceil(side / step) for side in scene.shape]
    rgb, valid = np.empty((*shape, 3), np.uint8), np.ones(shape, bool)
    side = max(1, WINDOW_SIDE // step)
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            place = np.s_[top : top + side, left : left + side]
            window = scene.window(*(slice(step * s.start, step * s.stop) for s in place))
            size = valid[place].shape[::-1]
            rgb[place] = cv2.resize(window.rgb, size, interpolation=cv2.INTER_AREA)
            if window.valid is not None:
                valid[place] = window.valid[::step, ::step]
    return Picture(rgb, None if valid.all() else valid)


def reduced_labels(result: SceneSegmentation) -> NDArray[np.int32]:
    step = overview_step(*result.shape)
    strips = result.strips()
    return np.concat([labels[-rows.start % step :: step, ::step].copy() for rows, labels in strips])
