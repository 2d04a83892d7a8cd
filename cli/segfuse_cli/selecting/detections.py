"""A detector's boxes, from a COCO result list or data set."""

import json
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from segfuse import InputError, Limits
from segfuse.io import opened

ImageId = int | str


class Detection(BaseModel):
    bbox: Annotated[list[float], Field(min_length=4, max_length=4)]
    image_id: ImageId = 1
    category_id: int | None = None
    score: float | None = None


class Image(BaseModel):
    id: ImageId
    file_name: str = ""


class Category(BaseModel):
    id: int
    name: str


class DataSet(BaseModel):
    annotations: list[Detection]
    images: list[Image] = []
    categories: list[Category] = []


class Detections:
    def __init__(self, path: Path, limits: Limits) -> None:
        with opened(path, None, limits) as stream:
            data_set = _parsed(stream.read())
        self._names: dict[int | None, str] = {each.id: each.name for each in data_set.categories}
        self._boxes: dict[str, list[Detection]] = defaultdict(list)
        for box in data_set.annotations:
            self._boxes[str(box.image_id)].append(box)

        known = {str(image.id): image for image in data_set.images}
        unlisted = {key: Image(id=boxes[0].image_id) for key, boxes in self._boxes.items()}
        self._images = unlisted | known
        self._by_name: dict[str, list[Image]] = defaultdict(list)
        for key, image in self._images.items():
            self._by_name[PureWindowsPath(image.file_name or key).name].append(image)

    def id_of(self, path: Path, *, is_alone: bool) -> ImageId | None:
        """By the file's name or, where the JSON has none, its stem: 139 is 000000000139.jpg."""
        number = str(int(path.stem)) if path.stem.isdecimal() else path.stem
        for name in (path.name, path.stem, number):
            found = self._by_name.get(name, [])
            if len(found) > 1:
                found = [each for each in found if _ends_with(path, each.file_name)]
                if len(found) != 1:
                    raise InputError(f"several images have boxes as {name}: give --image-id")
            if found:
                return found[0].id
        if is_alone and len(self._images) == 1 and not path.stem.isdecimal():
            (only,) = self._images.values()
            return None if only.file_name else only.id
        return None

    def checked_id(self, text: str) -> ImageId:
        if text not in self._images:
            raise InputError(f"no box has the image_id {text}: {self.known}")
        return self._images[text].id

    @property
    def known(self) -> str:
        """The images that have boxes, for a message."""
        names = [image.file_name or f"id {key}" for key, image in self._images.items()]
        return "they are of " + ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")

    def __bool__(self) -> bool:
        return bool(self._images)

    def objects(self, image_id: ImageId | None, min_score: float) -> list[dict[str, Any]]:
        """An image's boxes as prompts. One that was clipped to nothing is no object."""
        return [
            {
                "box": box.bbox,
                "name": self._names.get(box.category_id),
                "category_id": box.category_id,
                "score": box.score,
            }
            for box in self._boxes.get(str(image_id), ())
            if 0 not in box.bbox[2:] and (box.score is None or box.score >= min_score)
        ]


def _parsed(content: bytes) -> DataSet:
    try:
        document = json.loads(content)
        is_list = isinstance(document, list)
        return DataSet.model_validate({"annotations": document} if is_list else document)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            "expected COCO's results or data set, with a bbox [x, y, width, height] for each "
            f"object ({'.'.join(map(str, fault['loc'])) or 'the file'}: {fault['msg']})"
        ) from None
    except ValueError as error:
        raise InputError(f"not JSON ({error})") from None


def _ends_with(path: Path, file_name: str) -> bool:
    parts = PureWindowsPath(file_name).parts  # which splits at either kind of slash
    return path.absolute().parts[-len(parts) :] == parts
