"""A scene and its labels at the size of a screen, from one pass over each."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse import SceneSegmentation
from segfuse.image import Picture, Scene
from segfuse_shared.arrays import pack, unpack
from segfuse_shared.jobs import Job
from segfuse_shared.scenes import overview_step
from segfuse_shared.store import Store

REDUCED = "reduced"  # the picture's name in a result
WINDOW_SIDE = 1024
LINE_COLOUR, LINE_OPACITY = (255, 220, 0), 0.6  # yellow shows on snow and cloud too


def kept_picture(store: Store, job: Job, scene: Scene) -> Picture:
    """Of a job that has succeeded. The first drawing that needs it reads the scene."""
    if REDUCED in job.spans:
        rgb, valid = unpack(store.result(job, REDUCED), 2)
    else:
        rgb, valid = _reduced_scene(scene)
        store.add_result(job, REDUCED, pack(rgb, valid))
    return Picture(rgb, None if valid.all() else valid)


def _reduced_scene(scene: Scene) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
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
    return rgb, valid


def outlined(rgb: NDArray[np.uint8], result: SceneSegmentation) -> NDArray[np.uint8]:
    """With hairlines that let the picture through, since regions may be a few pixels wide here."""
    labels = _reduced_labels(result)
    is_border = np.zeros(labels.shape, bool)
    is_border[1:] = labels[1:] != labels[:-1]
    is_border[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    drawn = rgb.copy()
    drawn[is_border] = rgb[is_border] * (1 - LINE_OPACITY) + np.multiply(LINE_COLOUR, LINE_OPACITY)
    return drawn


def _reduced_labels(result: SceneSegmentation) -> NDArray[np.int32]:
    step = overview_step(*result.shape)
    strips = result.strips()
    return np.concat([labels[-rows.start % step :: step, ::step].copy() for rows, labels in strips])
