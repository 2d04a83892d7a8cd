"""Segmenting a file at full resolution, tile by tile, and streaming its outputs."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segfuse import LimitError, Limits, SceneSegmentation, segment
from segfuse.core import split_options
from segfuse.io import ReadOptions, open_scene, replacing
from segfuse.outputs import SCENE_OUTPUTS, SEGMENTATION_OUTPUTS, PolygonOptions
from segfuse_cli.batch.manifest import OutputPaths
from segfuse_cli.batch.runner import Product, Work

WRITING_SHARE = 0.15  # of the time


@dataclass(frozen=True)
class SceneSegmenter:
    asked: Mapping[str, Any]
    """The method, its options, and those for reading and for polygons."""

    limits: Limits
    force: bool
    paths: Mapping[Path, OutputPaths]

    def check(self, path: Path) -> None:
        """Refuse a large file from its header, before it is read for its digest."""
        if path.stat().st_size > self.limits.max_bytes:
            with open_scene(path, limits=self.limits, **split_options(ReadOptions, self.asked)[0]):
                pass

    def __call__(self, path: Path, work: Work) -> Product:
        """The last run's tiles are kept: to resume from, and for other cuts and outputs."""
        folder = self.paths[path].tiles_folder
        reading, options = split_options(ReadOptions, self.asked)
        polygons, options = split_options(PolygonOptions, options)
        if self.force:
            shutil.rmtree(folder, ignore_errors=True)
        with open_scene(path, limits=self.limits, **reading) as scene:
            whole = [name for name in work.outputs if name not in SCENE_OUTPUTS]
            if whole and scene.shape[0] * scene.shape[1] > self.limits.max_pixels:
                raise LimitError(
                    f"{whole[0]} is made in memory, and the scene is past the limit of "
                    f"{self.limits.max_pixels:,} pixels for that: ask for any of "
                    f"{', '.join(SCENE_OUTPUTS)}, or raise max_pixels"
                )
            result: SceneSegmentation = segment(
                scene,
                threads=work.threads,
                progress=lambda stage, done: work.progress(stage, done * (1 - WRITING_SHARE)),
                checkpoint=folder,
                **options,
            )
            for stale in set(folder.iterdir()) - {folder / result.key}:
                shutil.rmtree(stale, ignore_errors=True)

            drafts = {name: folder / "drafts" / name for name in work.outputs}
            for number, (name, draft) in enumerate(drafts.items()):
                work.progress("writing", 1 - WRITING_SHARE * (1 - number / len(drafts)))
                with replacing(draft) as file:
                    SEGMENTATION_OUTPUTS[name].write(file, result, scene, path.name, **polygons)
        return Product({"regions": result.region_count}, drafts)
