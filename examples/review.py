"""Merge annotators' exports, and write a page that shows what to review first.

An export is a file or folder from COCO, CVAT, LabelMe, Label Studio or YOLO. With no arguments, it
makes model-labelled exports of the example photos, and reviews those.

Usage: python examples/review.py [PHOTO_FOLDER EXPORT...] [-o out/review]
"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import cv2
import numpy as np
from sample_maps import make_samples

import segfuse
from segfuse.image import Picture
from segfuse.io import PALETTE, SUFFIXES, encode_picture

STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2rem; color: #222 }
th, td { padding: .2em 1.5em .2em 0; text-align: left } img { max-width: 45%; margin-right: 1em }
"""


def colour_of(consensus: segfuse.DataSetConsensus, rater: str) -> list[int]:
    return PALETTE[1 + list(consensus.inputs).index(rater) % (len(PALETTE) - 1)].tolist()


def outlined(rgb: np.ndarray, masks: Iterable[tuple[segfuse.Mask, Sequence[int]]]) -> bytes:
    picture = rgb // 3 * 2  # darker, so that the outlines stand out
    for mask, colour in masks:
        if (mask.height, mask.width) != rgb.shape[:2]:
            raise segfuse.InputError("its annotations have another size than the photo")
        inside = mask.decode().astype(np.uint8, order="C")
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, colour, 2)
    return encode_picture(picture)


def pictures(consensus: segfuse.DataSetConsensus, name: str, photo: Path) -> list[bytes]:
    """What everybody drew, and the consensus."""
    rgb = np.ascontiguousarray(Picture.of(segfuse.read_image(photo)).rgb)
    drawn = (
        (each.mask, colour_of(consensus, rater))
        for rater in consensus.images[name].raters
        for each in consensus.inputs[rater].images[name].objects
    )
    fused = ((each.mask, (255, 255, 255)) for each in consensus.data_set.images[name].objects)
    return [outlined(rgb, drawn), outlined(rgb, fused)]


def table(rows: Sequence[dict[str, object]]) -> str:
    def cell(value: object) -> str:
        return f"{value:.2f}" if isinstance(value, float) else escape(str(value or "-"))

    lines = ("<tr><td>" + "<td>".join(map(cell, row.values())) for row in rows)
    return f"<table><tr><th>{'<th>'.join(rows[0])}{''.join(lines)}</table>" if rows else ""


def disputes(consensus: segfuse.DataSetConsensus, name: str) -> list[dict[str, object]]:
    return [
        {
            "object": each.name if each.is_kept else f"{each.name}, left out",
            "box": each.box,
            "dispute": ", ".join(each.disputes),
            "drawn by": "; ".join(f"{v.rater} ({v.name}, IoU {v.iou:.2f})" for v in each.votes),
        }
        for each in sorted(consensus.images[name].objects, key=lambda each: -each.disagreement)
        if each.disputes
    ]


def write_page(consensus: segfuse.DataSetConsensus, photos: Path, folder: Path) -> bool:
    """Returns whether every image could be shown."""
    found = {path.stem: path for path in photos.rglob("*") if path.suffix.lower() in SUFFIXES}
    legend = (
        f'<b style="color: rgb{tuple(colour_of(consensus, rater))}">{escape(rater)}</b>'
        for rater in consensus.inputs
    )
    page = [
        f'<!doctype html><meta charset="utf-8"><title>Review</title><style>{STYLE}</style>',
        f"<h1>Raters</h1>{table(consensus.raters)}<p>{' '.join(legend)}</p>",
    ]
    is_whole = True
    for rank, row in enumerate(consensus.ranking):
        name, share = row["image"], f"{row['disagreement']:.0%} disagreement"
        page.append(f"<h2>{escape(name)}</h2><p>{escape(row['error'] or share)}</p>")
        try:
            if row["error"] or Path(name).stem not in found:
                raise segfuse.InputError(row["error"] or f"it is not in {photos}")
            for side, picture in enumerate(pictures(consensus, name, found[Path(name).stem])):
                (folder / f"{rank}-{side}.png").write_bytes(picture)
                page.append(f'<img src="{rank}-{side}.png" alt="">')
            print(f"{name}: {share}")
        except segfuse.InputError as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            is_whole = False
        page.append(table(disputes(consensus, name)))
    (folder / "index.html").write_text("\n".join(page), "utf-8")
    return is_whole


def main() -> None:
    parser = argparse.ArgumentParser(description="Merge annotators' exports, and review them.")
    parser.add_argument("photos", nargs="?", type=Path, help="the folder of photos")
    parser.add_argument("exports", nargs="*", type=Path, help="each annotator's file or folder")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/review"))
    asked = parser.parse_args()

    exports = asked.exports if asked.photos else make_samples(asked.output / "model-labelled")
    try:
        consensus = segfuse.fuse_data_sets(exports)
    except segfuse.InputError as error:
        sys.exit(f"error: {error}")
    consensus.save(asked.output / "consensus")
    is_whole = write_page(consensus, asked.photos or Path(__file__).parent, asked.output)
    print(f"Import {asked.output / 'consensus'}, and open {asked.output / 'index.html'}")
    sys.exit(0 if is_whole else 1)


if __name__ == "__main__":
    main()
