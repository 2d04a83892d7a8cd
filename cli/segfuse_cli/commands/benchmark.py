"""`segfuse benchmark`: a method, or a folder of results, on a whole data set."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from segfuse import InputError, Limits, ModelError
from segfuse.methods import DEFAULT_METHOD
from segfuse_cli import console, flags
from segfuse_cli.batch.runner import Batch
from segfuse_cli.benchmark import ResultKind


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
    as_json: flags.AsJson = False,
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
    # Imported here, since they load Numba and Matplotlib, which the help does not need.
    from segfuse.metrics.benchmark import even_thresholds, find_samples, summarise
    from segfuse_cli.benchmark.report import score_table, write_report
    from segfuse_cli.benchmark.sources import FolderSource, MethodSource
    from segfuse_cli.benchmark.tasks import Benchmark, records_of

    splits = [name.strip() for names in split or () for name in names.split(",")]
    name = results.resolve().name if results else method
    folder = output or Path("segfuse-benchmark", "-".join([name, *splits]))
    with console.usage_errors():
        samples = find_samples(data, splits)[:limit]
        if kind and not results:
            raise InputError("--kind describes a folder of results: name it with --results")
        if results and (given or method != DEFAULT_METHOD):
            raise InputError("--results runs no method: leave out --method and its options")
        source = (
            FolderSource(results, splits, kind)
            if results
            else MethodSource(method, flags.method_options(method, given))
        )
        run = Benchmark(source, even_thresholds(thresholds), folder)
        tasks = run.tasks(samples)  # a missing file is better found now than after an hour

    name += f" with {given['model']}" if "model" in given else ""
    title = f"{name} on {' + '.join(splits) or data}, {console.counted(len(samples), 'image')}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        records = records_of(samples, Batch("Scoring", threads, Limits(), force).run(tasks))
        summary = summarise(list(records.values()))
        files = write_report(run, records, summary, title)
    except (InputError, ModelError, OSError) as error:
        console.warn(f"error: {error}")
        sys.exit(1)
    if as_json:
        console.dump((folder / "summary.json").read_text())
        return
    console.say(title)
    console.show_table(score_table(summary), decimals=4)
    console.say(f"In {folder}: {', '.join(files)}")
