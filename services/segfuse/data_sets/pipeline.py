"""`segfuse.fuse_data_sets`: survey the raters, fuse the images a chunk at a time, and pool them."""

from collections.abc import Iterable
from typing import Unpack

from segfuse._runtime.progress import Progress, ignore_progress
from segfuse._runtime.threads import Threads
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, parse_options
from segfuse.data_sets.consensus import DataSetConsensus
from segfuse.data_sets.options import DataSetOptions
from segfuse.data_sets.plan import Plan, fuse_chunk
from segfuse.data_sets.records import FusedImage
from segfuse.data_sets.reliability import survey_chunk
from segfuse.inputs.data_sets import DataSetSource, each_data_set
from segfuse.io.source import is_source


def fuse_data_sets(
    inputs: Iterable[DataSetSource] | DataSetSource,
    *,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[DataSetOptions],
) -> DataSetConsensus:
    """Fuse several raters' or models' annotations of one data set, object by object.

    Images and classes are matched by name. Objects may overlap, and stay so. The order of the
    inputs changes nothing.

    Parameters
    ----------
    inputs : iterable of path-like or bytes
        Each rater's export from COCO, CVAT, LabelMe, Label Studio or YOLO: a file, a folder or a
        zip. One Label Studio file with several annotators is enough.
    limits : Limits, optional
        The largest file and the largest image to read.
    threads : int, optional
        How many threads to use; by default one per core. It changes no result.
    progress : callable, optional
        Called on this thread with the stage and the share that is done. May raise to cancel.
    **options
        Under Other Parameters.

    Returns
    -------
    DataSetConsensus
        The fused objects, the raters' reliability and bias, and their agreement beyond chance
        [1]_. An image that cannot be fused has an `error` there, and costs no other.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        If an input cannot be read, no two raters share an image, or an option is wrong.
    LimitError
        If an input is past `limits`.

    References
    ----------
    .. [1] K. Krippendorff, "Content Analysis: An Introduction to Its Methodology", 2004.

    Examples
    --------
    >>> import segfuse
    >>> box = '[{"image_id": 1, "category_id": 1, "bbox": [0, 0, %d, 10]}]'
    >>> consensus = segfuse.fuse_data_sets([(box % width).encode() for width in (10, 12, 20)])
    >>> consensus.images["1"].objects[0].box
    (0, 0, 12, 10)
    """
    checked, progress = parse_options(DataSetOptions, options), progress or ignore_progress
    progress("reading", 0.0)
    sources = inputs if isinstance(inputs, Iterable) and not is_source(inputs) else [inputs]
    plan = Plan.of(each_data_set(sources, limits), checked)
    images: list[FusedImage] = []
    with Threads(threads) as pool:
        progress("weighing", 0.0)
        plan = plan.surveyed(pool.map(survey_chunk, plan.survey_chunks()))
        for fused in pool.map(fuse_chunk, plan.chunks()):
            images += fused
            progress("fusion", len(images) / len(plan.blank.images))
    return DataSetConsensus(plan, {image.name: image for image in images})


document_options(fuse_data_sets, {"fuse_data_sets": DataSetOptions})
