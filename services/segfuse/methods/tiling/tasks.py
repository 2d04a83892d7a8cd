"""The steps of a scene as tasks with names, for a scheduler whose processes share only blobs.

The steps' modules load Numba, so they are imported where they are used.
"""

from functools import cached_property
from typing import TYPE_CHECKING

from segfuse.core.hierarchy import AreaOptions, CutOptions
from segfuse.image.scene import Scene
from segfuse.methods.model import load_model
from segfuse.methods.segmentation import Origin
from segfuse.methods.tiling import SceneOptions
from segfuse.methods.tiling.blocks import Block
from segfuse.methods.tiling.result import SceneSegmentation
from segfuse.methods.tiling.store import Blobs, Store

if TYPE_CHECKING:
    from segfuse.methods.tiling.plan import Plan

SQUARES_PER_SURVEY = 8
PLAN = "plan"


class SceneCut(CutOptions, AreaOptions, total=False):
    """The options that can change once a scene's blocks are done."""


class SceneTasks:
    """In this order: each of `surveys`, `plan`, each of `blocks` after its parts, and `result`."""

    def __init__(self, scene: Scene, options: SceneOptions, blobs: Blobs) -> None:
        self._scene, self._options, self._blobs = scene, options, blobs

    def surveys(self) -> list[str]:
        from segfuse.methods.tiling.plan import survey_squares

        starts = range(0, len(survey_squares(self._scene.shape)), SQUARES_PER_SURVEY)
        return [f"survey-{start}" for start in starts]

    def survey(self, name: str) -> None:
        from segfuse.methods.tiling.plan import survey, survey_squares

        start = int(name.removeprefix("survey-"))
        squares = survey_squares(self._scene.shape)[start : start + SQUARES_PER_SURVEY]
        self._blobs[name] = b"\n".join(survey(self._scene, each).encode() for each in squares)

    def plan(self) -> None:
        from segfuse.methods.tiling.plan import Survey, plan_from

        surveys: list[Survey] = []
        for name in self.surveys():
            surveys += map(Survey.decode, self._blobs[name].splitlines())
            del self._blobs[name]
        self._blobs[PLAN] = plan_from(self._scene, surveys, self._options).encode()

    def blocks(self) -> tuple[list[str], dict[str, str]]:
        """Their names, and that of the block in which each is joined."""
        grid = self._plan.grid
        # A row of tiles shares a file's strips.
        blocks = sorted(grid.walk(grid.root), key=lambda block: block.rows.start)
        parents = {part.name: block.name for block in blocks for part in grid.parts(block)}
        return [block.name for block in blocks], parents

    def block(self, name: str) -> None:
        from segfuse.methods.tiling.steps import do_block

        do_block(self._scene, self._plan, self._store, self._block(name))

    def result(self) -> SceneSegmentation:
        from segfuse.methods.tiling.steps import result_of

        origin = Origin(self._scene.name, self._scene.geometry)
        return result_of(self._plan, self._store, origin, self._options)

    @staticmethod
    def leaf_count(result: SceneSegmentation) -> int:
        return int(result._leaves.max())

    @cached_property
    def _plan(self) -> "Plan":
        from segfuse.methods.tiling.plan import Plan

        return Plan.decode(self._blobs[PLAN], load_model(self._options["model"]))

    @property
    def _store(self) -> Store:
        return Store(self._blobs, self._plan.key)

    def _block(self, name: str) -> Block:
        grid, (_, top, left) = self._plan.grid, map(int, name.split("-"))
        block = grid.root
        while block.name != name:
            block = next(b for b in grid.parts(block) if top in b.rows and left in b.columns)
        return block
