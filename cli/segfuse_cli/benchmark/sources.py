"""Where candidates come from: one of our methods, or a folder of anyone's results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from segfuse import InputError, Limits, read_image, read_labels, segment
from segfuse.core import as_labels
from segfuse.io import LABEL_SUFFIXES, opened, read_variables
from segfuse.methods import SegmentOptions
from segfuse.metrics.benchmark import Candidate, Sample, files_by_name
from segfuse_cli.benchmark import ResultKind
from segfuse_cli.models import as_settings, with_model


class CandidateSource(Protocol):
    @property
    def settings(self) -> dict[str, Any]:
        """As JSON, all that decides a candidate apart from its file."""

    def file(self, sample: Sample) -> Path:
        """The file that a sample's candidate is made from; an `InputError` if there is none."""

    def candidate(self, sample: Sample, thresholds: Sequence[float]) -> Candidate: ...


class MethodSource:
    """Runs a method on each image, on one thread."""

    def __init__(self, method: str, options: SegmentOptions) -> None:
        self._asked = with_model({"method": method, **options})
        self.settings: dict[str, Any] = {"method": method, "options": options}
        if digest := as_settings(self._asked).get("model"):
            self.settings["model_digest"] = digest

    def file(self, sample: Sample) -> Path:
        if sample.image is None:
            expected = Path("images", sample.split, f"{sample.name}.jpg")
            raise InputError(f"{sample.truth} has no image: put it at {expected}")
        return sample.image

    def candidate(self, sample: Sample, thresholds: Sequence[float]) -> Candidate:
        result = segment(read_image(self.file(sample)), threads=1, **self._asked)
        return Candidate.of_result(result, thresholds)


class FolderSource:
    """Reads `<name>.<suffix>` or `<name>.<kind>.<suffix>`, in a folder or in its split's.

    A .mat file says what it holds. A grey picture can be either kind, so the caller must say.
    """

    def __init__(
        self, folder: Path, splits: Sequence[str] = (), kind: ResultKind | None = None
    ) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder: name the one that holds the results")
        self._folder, self._kind = folder, kind
        self._files = {s: files_by_name(folder / s, LABEL_SUFFIXES) for s in ("", *splits)}

    @property
    def settings(self) -> dict[str, Any]:
        return {"results": self._folder.resolve().as_uri(), "kind": self._kind}

    def file(self, sample: Sample) -> Path:
        files = self._files[""] | self._files[sample.split]
        if named := files.get(f"{sample.name}.{self._kind or 'labels'}"):
            return named
        if sample.name not in files:
            raise InputError(
                f"{self._folder} has no result for {sample.name}: "
                f"expected a file such as {sample.name}.png or {sample.name}.mat"
            )
        if self._kind is None and files[sample.name].suffix.lower() != ".mat":
            raise InputError(
                f"{files[sample.name]} may hold labels or boundary strengths: "
                "say which, with --kind labels or --kind boundaries"
            )
        return files[sample.name]

    def candidate(self, sample: Sample, thresholds: Sequence[float]) -> Candidate:
        path = self.file(sample)
        if path.suffix.lower() == ".mat" and (candidate := _hierarchy_in(path, thresholds)):
            return candidate
        if self._kind == "boundaries" and path.suffix.lower() == ".mat":
            raise InputError(f"{path} holds neither ucm2 nor segs: save the strengths as PNG")
        if self._kind == "boundaries":
            return Candidate.of_strength(_strength(read_image(path)), thresholds)
        return Candidate(read_labels(path))


def _hierarchy_in(path: Path, thresholds: Sequence[float]) -> Candidate | None:
    with opened(path, None, Limits()) as stream:
        variables = read_variables(stream, Limits())
        if "segs" in variables:
            return Candidate.of_maps([as_labels(each) for each in variables["segs"].ravel("F")])
    if "ucm2" in variables:
        return Candidate.of_ucm2(_strength(variables["ucm2"], full=1), thresholds)
    return None


def _strength(values: NDArray[Any], full: int | None = None) -> NDArray[np.float64]:
    """Values from 0 to 1. Unless told, full strength is the most that an unsigned type holds."""
    if values.ndim == 3:
        if (values[..., :3] != values[..., :1]).any():
            raise InputError("the picture is in colour: give boundary strengths in grey")
        values = values[..., 0]
    is_scaled = values.dtype.kind == "u" and values.max() > 1  # 0 and 1 alone are a mask
    full = full or (np.iinfo(values.dtype).max if is_scaled else 1)
    if not 0 <= values.min() <= values.max() <= full:
        raise InputError(
            f"the strengths run from {values.min():g} to {values.max():g}: scale them to 0..1"
        )
    return np.ascontiguousarray(values / full, np.float64)
