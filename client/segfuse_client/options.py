"""The keywords of the client's calls. Only type checkers read these: the server judges the rest."""

from typing import TypedDict

from segfuse.data_sets import DataSetOptions
from segfuse.fusion import FuseOptions
from segfuse.inputs import MapReadOptions
from segfuse.io import ReadOptions
from segfuse.methods import ModelOptions, SceneOptions, SegmentOptions
from segfuse.metrics import DataSetEvaluateOptions, EvaluateOptions


class JobOptions(TypedDict, total=False):
    """What every call that makes a job takes. `Client` describes them."""

    idempotency_key: str | None
    callback: str | None
    callback_secret: str | None


class SegmentJobOptions(SegmentOptions, ReadOptions, JobOptions, total=False):
    """The keywords of a segmentation."""

    expect_prompts: bool | None


class SceneJobOptions(SceneOptions, ReadOptions, JobOptions, total=False):
    """The same at the working size full."""


class FuseJobOptions(FuseOptions, ModelOptions, MapReadOptions, JobOptions, total=False):
    """The keywords of a fusion."""


class EvaluateJobOptions(EvaluateOptions, JobOptions, total=False):
    """The keywords of an evaluation."""


class DataSetJobOptions(DataSetOptions, JobOptions, total=False):
    """The keywords of a fusion of data sets."""


class DataSetEvaluateJobOptions(DataSetEvaluateOptions, JobOptions, total=False):
    """The keywords of a data set's evaluation."""
