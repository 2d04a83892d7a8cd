"""`segfuse benchmark`: a method, or a folder of results, on a whole data set."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter, validators

from segfuse import InputError, Limits, ModelError
from segfuse.methods import DEFAULT_METHOD, MethodName
from segfuse.metrics.benchmark import (
    Record,
    Sample,
    Summary,
    even_thresholds,
    find_samples,
    summarise,
)
from segfuse_cli import console, flags
from segfuse_cli.batch.runner import Batch, Outcome
from segfuse_cli.benchmark.report import write_report
from segfuse_cli.benchmark.sources import CandidateSource, FolderSource, MethodSource, ResultKind
from segfuse_cli.benchmark.tasks import Benchmark
from segfuse_cli.commands.evaluate import TITLES


@flags.method_flags
def benchmark(
    data: Annotated[Path, Parameter(name="BSDS_DIR")],
    /,
    *,
    split: Annotated[list[str] | None, Parameter(metavar="LIST", negative="")] = None,
    results: Annotated[Path | None, Parameter(metavar="DIR")] = None,
    kind: ResultKind | None = None,
    output: Annotated[
        Path | None,
        Parameter(alias="-o", metavar="DIR", show_default="segfuse-benchmark/<name>-<split>"),
    ] = None,
    thresholds: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=999))] = 99,
    limit: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    threads: flags.ThreadCount = None,
    force: Annotated[bool, Parameter(negative="")] = False,
    as_json: Annotated[bool, Parameter(name="--json", negative="")] = False,
    method: flags.MethodFlag = DEFAULT_METHOD,
    **given: object,
) -> None:
    """Score a method, or a folder of results, on a Berkeley data set.

    Prints the scores of the default result, and those at the best threshold for the data set
    (ODS) and for each image (OIS). Writes them as JSON and CSV, with a precision-recall plot and
    a contact sheet. An interrupted run resumes where it stopped.

    Parameters
    ----------
    data
        The folder that holds `groundTruth` and `images`.
    split
        Which split, or several separated by commas: `train,val` is BSDS300.
    results
        Score this folder's label maps, boundary maps, `ucm2` or `segs` files, and run no method.
    kind
        What the pictures in the results folder hold.
    output
        Folder for the report.
    thresholds
        How many thresholds to try, evenly spaced between 0 and 1.
    limit
        Score only this many images, the first by name.
    threads
        Images at once.
    force
        Score again what is already done.
    as_json
        Print the summary as JSON in place of the table.
    """
    splits = [name.strip() for names in split or () for name in names.split(",")]
    name = results.resolve().name if results else method
    folder = output or Path("segfuse-benchmark", "-".join([name, *splits]))
    with console.usage_errors():
        samples = find_samples(data, splits)[:limit]
        run = Benchmark(
            _source(results, splits, kind, method, given), even_thresholds(thresholds), folder
        )
        tasks = run.tasks(samples)  # a missing file is better found now than after an hour

    title = f"{name} on {' + '.join(splits) or data}, {console.counted(len(samples), 'image')}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        records = _records(samples, Batch("Scoring", threads, Limits(), force).run(tasks))
        summary = summarise(list(records.values()))
        files = write_report(run, records, summary, title)
    except (InputError, ModelError, OSError) as error:
        console.warn(f"error: {error}")
        sys.exit(1)
    if as_json:
        print((folder / "summary.json").read_text())
        return
    console.say(title)
    console.show_table(_table(summary), decimals=4)
    console.say(f"In {folder}: {', '.join(files)}")


def _source(
    results: Path | None,
    splits: Sequence[str],
    kind: ResultKind | None,
    method: str,
    options: dict[str, object],
) -> CandidateSource:
    if results is None:
        if kind:
            raise InputError("--kind describes a folder of results: name it with --results")
        return MethodSource(cast(MethodName, method), flags.method_options(method, options))
    if options or method != DEFAULT_METHOD:
        raise InputError("--results runs no method: leave out --method and its options")
    return FolderSource(results, splits, kind)


def _records(samples: Sequence[Sample], outcomes: Sequence[Outcome]) -> dict[Sample, Record]:
    """Every sample's record. Figures of a part of the data set would mislead, so none may fail."""
    statuses = Counter(outcome.status for outcome in outcomes)
    if resumed := statuses["skipped"]:
        console.warn(
            f"{console.counted(resumed, 'image')} scored before: --force scores them again"
        )
    if failed := statuses["failed"]:
        raise InputError(f"{console.counted(failed, 'image')} failed: a rerun keeps the others")
    records = (Record.model_validate(outcome.summary) for outcome in outcomes)
    return dict(zip(samples, records, strict=True))


def _table(summary: Summary) -> Iterator[list[object]]:
    default = asdict(summary.default) if summary.default else {}
    sweeps = dict(summary.regions or {})
    sweeps |= {f"boundary_{name}": sweep for name, sweep in summary.boundaries or {}}
    yield ["", "Default", "ODS", "OIS", "ODS threshold"]
    for name, (title, _) in TITLES.items():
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
