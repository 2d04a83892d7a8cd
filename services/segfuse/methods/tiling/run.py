"""Segmenting a scene on this machine's threads."""

from collections import Counter
from os import PathLike
from threading import Lock

from segfuse._runtime.progress import Progress, ignore_progress, staged
from segfuse._runtime.threads import Threads
from segfuse.image.scene import Scene
from segfuse.methods.segmentation import Origin
from segfuse.methods.tiling import SceneOptions
from segfuse.methods.tiling.blocks import Block
from segfuse.methods.tiling.plan import plan_scene
from segfuse.methods.tiling.result import SceneSegmentation
from segfuse.methods.tiling.steps import do_block, pending, result_of
from segfuse.methods.tiling.store import Blobs, Folder, Store

STAGES = {"survey": 0.04, "tiles": 0.94, "linkage": 0.02}


def segment_scene(
    scene: Scene,
    origin: Origin,
    options: SceneOptions,
    checkpoint: Blobs | str | PathLike[str] | None,
    threads: int | None,
    progress: Progress | None,
) -> SceneSegmentation:
    """Do whatever the checkpoint does not yet hold for these pixels and options."""
    blobs = Folder(checkpoint) if isinstance(checkpoint, str | PathLike | None) else checkpoint
    progress = staged(progress or ignore_progress, STAGES)
    progress("survey", 0.0)
    with Threads(threads) as pool:
        plan = plan_scene(scene, options, pool, progress)
        grid, store = plan.grid, Store(blobs, plan.key)
        blocks = pending(plan, store, grid.root)
        above = {part: block for block in blocks for part in grid.parts(block)}
        awaited, lock = Counter(above[block] for block in blocks[:-1]), Lock()

        def work(block: Block) -> None:
            """Whichever thread does a block's last part joins it, so that none ever waits."""
            do_block(scene, plan, store, block)
            if block in above:
                with lock:
                    awaited[above[block]] -= 1
                    is_last = not awaited[above[block]]
                if is_last:
                    work(above[block])

        ready = [block for block in blocks if not awaited[block]]
        ready.sort(key=lambda block: block.rows.start)  # a row of tiles shares a file's strips
        tiles = len(grid.tiles_at(grid.root.rows, grid.root.columns))
        progress("tiles", 1 - len(ready) / tiles)
        for done, _ in enumerate(pool.map(work, ready), 1):
            progress("tiles", 1 - (len(ready) - done) / tiles)

    progress("linkage", 0.0)
    result = result_of(plan, store, origin, options)
    progress("linkage", 1.0)
    return result
