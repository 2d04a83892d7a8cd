"""Time every feature by library, command and HTTP, at a usual size and at ten times that."""

import argparse
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks.berkeley import print_table
from benchmarks.features.cases import CASES
from benchmarks.features.measuring import ROUTES, Bench

LEAST_MEGABYTES = 8  # under which growth is the allocator's noise
WORST = 3


def measure_on(core, keys, routes, scale):
    """The costs of these cases. One that fails has none, and does not end the run."""
    found = {}
    with Bench(core, routes, scale) as bench:
        for group, number in keys:
            case = CASES[group][number]
            try:
                found[group, number] = bench.measure(case)
            except Exception:
                traceback.print_exc()
            print(
                group, *row(case, found.get((group, number), {}), scale), sep=" | ", file=sys.stderr
            )
    return found


def short(number):
    """With two digits, or all those before the point."""
    return f"{number:,.0f}" if number >= 10 else f"{float(f'{number:.2g}'):g}"


def own(costs):
    """The library's costs that the peer's compare with."""
    return costs.get("step") or costs.get("library")


def row(case, costs, scale):
    def both(pair, figure):
        return pair and " / ".join(short(figure(each)) for each in pair)

    def route(pair):
        return pair and f"{both(pair, lambda each: each.seconds)}; {pair[1].megabytes:,.0f}"

    library = own(costs)
    return [
        case.name,
        f"{case.inputs.scaled(scale).size:,} {case.inputs.unit}",
        both(library, lambda each: each.seconds * 1000),
        both(library, lambda each: round(each.megabytes)),
        library and f"{short(time_growth(library))}",
        library and f"{case.peer.name}: {both(over(library, costs['peer']), float)}",
        route(costs.get("command")),
        route(costs.get("http")),
    ]


def over(pair, other):
    return [ours.seconds / theirs.seconds for ours, theirs in zip(pair, other, strict=True)]


def time_growth(pair):
    return pair[1].seconds / pair[0].seconds


def ratios(case, costs):
    """Each measure in which a line can be bad, with this line's figure."""
    routes = [costs[way] for way in ("step", *ROUTES) if way in costs]
    if routes:
        yield "Growth of time, by any route", max(map(time_growth, routes))
    if library := own(costs):
        small, large = library
        yield "Growth of memory", large.megabytes / max(small.megabytes, LEAST_MEGABYTES)
        rival = "a floor's" if case.peer.is_floor else "a peer's"
        yield f"Time over {rival}", max(over(library, costs["peer"]))
    for route, name in ("command", "the command"), ("http", "HTTP"):
        if {route, "library"} <= costs.keys():
            added = costs[route][1].seconds - costs["library"][1].seconds
            yield f"Seconds that {name} adds", added


def print_report(found, scale):
    header = ["", "Usual size", "Library, ms", "MB", "Growth", "Times its peer"]
    header += ["Command, s; MB", "HTTP, s; MB"]
    rows, lines = [], {}
    for group, cases in CASES.items():
        measured = [(case, found[group, n]) for n, case in enumerate(cases) if (group, n) in found]
        rows += [[f"**{group}**", *[None] * (len(header) - 1)]] if measured else []
        for case, costs in measured:
            rows.append(row(case, costs, scale))
            for measure, figure in ratios(case, costs):
                lines.setdefault(measure, []).append((figure, f"{group}, {case.name}"))
    print_table("At the usual size / at ten times that. Floors are in italics", header, rows)
    worst = (
        [measure, "; ".join(f"{name}: {short(n)}" for n, name in sorted(each)[::-1][:WORST])]
        for measure, each in lines.items()
    )
    print_table("The worst lines", ["Measure", "Lines"], worst)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run the rows that have one in their name or group"
    )
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--scale", type=float, default=1, help="a factor for all sizes")
    asked = parser.parse_args()
    keys = [
        (group, number)
        for group, cases in CASES.items()
        for number, case in enumerate(cases)
        if any(word.lower() in f"{group} {case.name}".lower() for word in asked.words or [""])
    ]
    if not keys:
        parser.error("no row has any of those words")
    cores = sorted(os.sched_getaffinity(0))[: min(len(keys), 2)]
    shares = [keys[first :: len(cores)] for first in range(len(cores))]
    with ProcessPoolExecutor(len(cores), get_context("spawn")) as pool:
        parts = pool.map(partial(measure_on, routes=asked.routes, scale=asked.scale), cores, shares)
        found = {key: costs for part in parts for key, costs in part.items()}
    print_report(found, asked.scale)
    sys.exit(len(found) < len(keys))
