"""Method `deep`: the hierarchy, with a pretrained backbone's features as added evidence."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from segfuse.methods.hierarchy import HIERARCHY, HierarchyOptions, hierarchy_cost
from segfuse.methods.method import WORKING_SIZE


class DeepOptions(HierarchyOptions, total=False):
    """The hierarchy with a pretrained DINOv2 backbone as added evidence: slower, and the best."""

    working_size: Annotated[int, Field(512, ge=16, le=1024), WORKING_SIZE]


DEEP = replace(
    HIERARCHY,
    options=DeepOptions,
    run=f"{__name__}.run:DeepRun",
    stages={"ensemble": 0.5, "edges": 0.45, "merging": 0.03, "refinement": 0.02},
    cost=partial(hierarchy_cost, slowness=5),
    requires=("torch", "safetensors", "huggingface_hub"),
    require_cuda=f"{__name__}.backbone:require_cuda",
)
