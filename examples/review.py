"""Review annotators against their consensus: a page that shows the most disputed photos first.

Each annotator has a folder, in which `cat.png` is the label map of the photo `cat.jpg`.
sample_maps.py makes model-labelled folders to try this on.

Usage: python examples/review.py PHOTO_FOLDER ANNOTATOR_FOLDER... -o out/review
"""

import argparse
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

import segfuse
from segfuse.image import Picture
from segfuse.io import SUFFIXES, encode_picture
from segfuse.outputs import overlay

STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2rem; color: #222 }
div { display: grid; grid-template-columns: repeat(auto-fill, minmax(220px, 1fr)); gap: 1em }
figure { margin: 0 } img { width: 100% } th, td { padding: .2em 1.5em .2em 0; text-align: left }
.outlier { color: #b00020; font-weight: bold }
"""


@dataclass(frozen=True)
class Review:
    """What is kept of one photo's consensus."""

    disagreement: float
    agreements: dict[str, float]
    outliers: list[str]
    html: str


def review_photo(photo: Path, annotators: list[Path], folder: Path) -> Review:
    """Fuse a photo's maps, and save the consensus and the pictures for the page."""
    paths = {str(each): each / f"{photo.stem}.png" for each in annotators}
    maps = {name: segfuse.read_labels(path) for name, path in paths.items() if path.exists()}
    consensus = segfuse.fuse(maps.values(), names=list(maps))
    rgb = Picture.of(segfuse.read_image(photo)).rgb
    if rgb.shape[:2] != consensus.labels.shape:
        raise segfuse.InputError("its maps have another size than the photo")
    agreements = dict(zip(maps, consensus.agreement.tolist(), strict=True))
    outliers = [name for name, is_out in zip(maps, consensus.outliers, strict=True) if is_out]

    own = folder / photo.name
    segfuse.save(own / "consensus.labels.tif", consensus)
    segfuse.save(own / "disagreement.png", consensus)
    (own / "consensus.png").write_bytes(encode_picture(overlay(rgb, consensus.labels)))
    figures = [
        figure(f"{photo.name}/consensus.png", "Consensus"),
        figure(f"{photo.name}/disagreement.png", "Where they disagree"),
    ]
    for number, (name, labels) in enumerate(maps.items()):
        (own / f"{number}.png").write_bytes(encode_picture(overlay(rgb, labels)))
        caption = f"{name}: {agreements[name]:.2f}"
        figures.append(figure(f"{photo.name}/{number}.png", caption, name in outliers))

    share, worst = float(consensus.disagreement.mean()), consensus.regions[0]
    x, y, width, height = worst.box
    html = (
        f"<section><h2>{escape(photo.name)}</h2><p>{share:.0%} disagreement. The most disputed "
        f"region is {worst.label}, {width}x{height} pixels from ({x}, {y}).</p>"
        f"<div>{''.join(figures)}</div></section>"
    )
    return Review(share, agreements, outliers, html)


def figure(path: str, caption: str, is_outlier: bool = False) -> str:
    mark = ' <span class="outlier">outlier</span>' if is_outlier else ""
    return f'<figure><img src="{quote(path)}" alt=""><figcaption>{escape(caption)}{mark}</figure>'


def page(reviews: list[Review], annotators: list[Path]) -> str:
    # An outlier has no say in the disagreement, and is the first thing to look at.
    reviews = sorted(reviews, key=lambda each: (not each.outliers, -each.disagreement))
    rows = []
    for name in map(str, annotators):
        agreements = [review.agreements[name] for review in reviews if name in review.agreements]
        mean = f"{fmean(agreements):.2f}" if agreements else "-"
        outliers = sum(name in review.outliers for review in reviews)
        rows.append(f"<tr><td>{escape(name)}<td>{len(agreements)}<td>{mean}<td>{outliers}")
    return "\n".join(
        [
            f'<!doctype html><meta charset="utf-8"><title>Review</title><style>{STYLE}</style>',
            "<h1>Agreement with the consensus</h1>",
            "<table><tr><th>Folder<th>Maps<th>Mean agreement<th>Times an outlier",
            *rows,
            "</table>",
            *(review.html for review in reviews),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Review annotators against their consensus.")
    parser.add_argument("photos", type=Path, help="the folder of photos")
    parser.add_argument("annotators", nargs="+", type=Path, help="each one's folder of PNG maps")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/review"))
    asked = parser.parse_args()

    photos = sorted(path for path in asked.photos.glob("*") if path.suffix.lower() in SUFFIXES)
    reviews = []
    for photo in photos:
        try:
            reviews.append(review_photo(photo, asked.annotators, asked.output))
        except segfuse.InputError as error:
            print(f"error: {photo}: {error}", file=sys.stderr)
            continue
        outliers = "".join(f"; {name} is an outlier" for name in reviews[-1].outliers)
        print(f"{photo}: {reviews[-1].disagreement:.0%} disagreement{outliers}")
    if not reviews:
        sys.exit(f"error: no photo in {asked.photos} could be reviewed")
    (asked.output / "index.html").write_text(page(reviews, asked.annotators), "utf-8")
    print(f"Open {asked.output / 'index.html'}")
    sys.exit(1 if len(reviews) < len(photos) else 0)


if __name__ == "__main__":
    main()
