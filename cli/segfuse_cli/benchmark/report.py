"""A benchmark's report: its figures as a table, as JSON and as CSV, and its pictures."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np

from segfuse.io import encode_csv, write_atomically
from segfuse.metrics.benchmark import Cut, Record, Sample, Summary, pool_defaults
from segfuse_cli.benchmark import pictures
from segfuse_cli.benchmark.tasks import Benchmark
from segfuse_cli.console import SCORE_TITLES

Row = dict[str, float | None]

SHOWN = 4  # images at each end of the contact sheet
RANKINGS = {
    "covering": "covering",
    "ods_covering": "covering at ODS",
    "ods_boundary_f": "boundary F at ODS",
}
"""The columns that may rank the images; the first that the results have does."""


def write_report(
    benchmark: Benchmark, records: Mapping[Sample, Record], summary: Summary, title: str
) -> list[str]:
    """Write into the benchmark's folder, and return the files' names."""
    rows = {sample: _row(record, summary) for sample, record in records.items()}
    splits = list(dict.fromkeys(sample.split for sample in records if sample.split))
    figures = {**benchmark.settings, "splits": splits, **summary.model_dump(mode="json")}
    files = {
        "summary.json": json.dumps(figures, indent=2).encode(),
        "images.csv": _csv(rows),
        "precision-recall.png": pictures.precision_recall(summary, title),
        "contact-sheet.png": _contact_sheet(benchmark, rows, summary),
    }
    for name, content in files.items():
        write_atomically(benchmark.folder / name, content)
    return list(files)


def score_table(summary: Summary) -> Iterator[list[object]]:
    default = asdict(summary.default) if summary.default else {}
    sweeps = dict(summary.regions or {})
    sweeps |= {f"boundary_{name}": sweep for name, sweep in summary.boundaries or {}}
    yield ["", "Default", "ODS", "OIS", "ODS threshold"]
    for name, (title, _) in SCORE_TITLES.items():
        if sweep := sweeps.get(name):
            yield [title, default.get(name), sweep.ods, sweep.ois, f"{sweep.threshold:.3g}"]
        elif name in default:
            yield [title, default[name], None, None, None]
    for title, value in {
        "Best covering": summary.regions and summary.regions.best_covering,
        "Area under P-R": summary.boundaries and summary.boundaries.area,
        "Regions (mean)": summary.mean_regions,
        "CPU s (median)": summary.median_seconds,
    }.items():
        if value:
            yield [title, f"{value:.4g}"]


def _row(record: Record, summary: Summary) -> Row:
    """One image's scores: by default, at the data set's best thresholds, and at its own."""
    row: Row = {}
    if record.default:
        row |= asdict(pool_defaults([record.default], [record.weight]))
        row |= {"regions": record.default.regions, "seconds": record.seconds}
    if summary.regions:
        for name in Cut._fields:
            values = [getattr(cut, name) for cut in record.cuts]
            row[f"ods_{name}"] = values[_nearest(summary, getattr(summary.regions, name).threshold)]
            row[f"ois_{name}"] = min(values) if name == "voi" else max(values)
    if summary.boundaries:
        f = [counts.f for counts in record.boundaries]
        row["ods_boundary_f"] = f[_nearest(summary, summary.boundaries.f.threshold)]
        row["ois_boundary_f"] = max((each for each in f if each is not None), default=None)
    return row


def _nearest(summary: Summary, threshold: float) -> int:
    return int(np.abs(np.subtract(summary.thresholds, threshold)).argmin())


def _csv(rows: Mapping[Sample, Row]) -> bytes:
    header = ["split", "image", *next(iter(rows.values()))]
    lines = (
        [sample.split, sample.name, *(value and round(value, 6) for value in row.values())]
        for sample, row in rows.items()
    )
    return encode_csv([header, *lines])


def _contact_sheet(benchmark: Benchmark, rows: Mapping[Sample, Row], summary: Summary) -> bytes:
    column = next(name for name in RANKINGS if name in next(iter(rows.values())))
    ranked = sorted(rows, key=lambda sample: -(rows[sample][column] or 0))
    best = ranked[: min(SHOWN, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][-SHOWN:]

    def panel(sample: Sample) -> pictures.Panel:
        caption = f"{sample.name}: {RANKINGS[column]} {rows[sample][column] or 0:.3f}"
        candidate = benchmark.source.candidate(sample, benchmark.thresholds)
        return pictures.Panel(sample, candidate.shown(_ods_threshold(summary)), caption)

    return pictures.contact_sheet(
        {"Best": list(map(panel, best)), "Worst": list(map(panel, worst))}
    )


def _ods_threshold(summary: Summary) -> float:
    if summary.regions:
        return summary.regions.covering.threshold
    return summary.boundaries.f.threshold if summary.boundaries else 0.0
