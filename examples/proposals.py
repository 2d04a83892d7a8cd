"""A vision pipeline that calls the service: photos in, cut-outs of likely objects out.

Each photo is sent once. Its hierarchy is then cut here at several levels of detail, and the
regions with the strongest outlines are saved with a manifest, for a classifier or for labelling.

Usage: python examples/proposals.py examples/*.jpg -o out/proposals --server URL
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

import segfuse
from segfuse.image import Picture
from segfuse_client import Client, ServiceError

CUTS = (3, 6, 12, 24, 48)  # regions
LEAST_SHARE, MOST_SHARE = 0.01, 0.6  # of the photo: smaller is texture, larger is background
DUPLICATE_IOU = 0.6


@dataclass(frozen=True, eq=False)
class Proposal:
    mask: NDArray[np.bool_]
    score: float

    def overlap(self, other: "Proposal") -> float:
        return np.count_nonzero(self.mask & other.mask) / np.count_nonzero(self.mask | other.mask)


def candidates(result: segfuse.Segmentation) -> Iterator[Proposal]:
    """Regions of a likely size, scored by the strength of their outline."""
    # A boundary is drawn on one of its two sides, so spread it to both.
    strength = ndimage.maximum_filter(result.boundaries, 3)
    strength[[0, -1]] = strength[:, [0, -1]] = 0  # what the frame cuts off is less of an object
    for regions in CUTS:
        labels = result.cut(regions=regions)
        for label in range(1, labels.max() + 1):
            mask = labels == label
            if LEAST_SHARE <= mask.mean() <= MOST_SHARE:
                outline = mask & ~ndimage.binary_erosion(mask)
                yield Proposal(mask, float(strength[outline].mean()))


def best_proposals(result: segfuse.Segmentation, count: int) -> list[Proposal]:
    kept: list[Proposal] = []
    for proposal in sorted(candidates(result), key=lambda proposal: -proposal.score):
        if len(kept) < count and all(proposal.overlap(other) < DUPLICATE_IOU for other in kept):
            kept.append(proposal)
    return kept


def save_cutout(path: Path, rgb: NDArray[np.uint8], mask: NDArray[np.bool_]) -> list[int]:
    """Save the masked pixels, transparent around them. Gives their x, y, width and height."""
    ((rows, columns),) = ndimage.find_objects(mask.view(np.uint8))
    alpha = mask[rows, columns] * np.uint8(255)
    Image.fromarray(np.dstack([rgb[rows, columns], alpha])).save(path)
    return [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]


def propose(client: Client, photos: list[Path], folder: Path, count: int) -> int:
    """Gives the number of photos that failed."""
    folder.mkdir(parents=True, exist_ok=True)
    failures, results = 0, client.map(photos, method="hierarchy", return_errors=True)
    with (folder / "proposals.jsonl").open("w") as manifest:
        for number, (photo, result) in enumerate(zip(photos, results, strict=True)):
            if isinstance(result, Exception):
                print(f"error: {result}", file=sys.stderr)
                failures += 1
                continue
            rgb = Picture.of(segfuse.read_image(photo)).rgb
            proposals = best_proposals(result, count)
            for rank, proposal in enumerate(proposals, 1):
                name = f"{number:04}-{photo.stem}-{rank}.png"
                box = save_cutout(folder / name, rgb, proposal.mask)
                entry = {"photo": str(photo), "file": name, "box": box, "score": proposal.score}
                print(json.dumps(entry), file=manifest)
            print(f"{photo}: {len(proposals)} proposals")
    print(f"The manifest is {manifest.name}")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description="Cut likely objects out of photos.")
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("out/proposals"))
    parser.add_argument("--server", required=True, help="such as http://127.0.0.1:8000")
    parser.add_argument("--count", type=int, default=6, help="the most proposals for a photo")
    asked = parser.parse_args()
    try:
        with Client(asked.server) as client:
            sys.exit(1 if propose(client, asked.photos, asked.output, asked.count) else 0)
    except (ServiceError, segfuse.InputError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
