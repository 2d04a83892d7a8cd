"""The page's own arithmetic against the engine's, and how its files are served."""

import json

import numpy as np

import segfuse
from segfuse import Hierarchy
from segfuse.core import Runs
from segfuse.core.hierarchy import NEVER
from segfuse.io import encode_runs
from segfuse.outputs import encode_versions
from tests.unit.fusing.test_properties import raters

CUTS = """async ([heights, counts]) => {
    const { Hierarchy } = await import("/page/js/regions/hierarchy.js");
    return counts.map((count) => new Hierarchy(heights).cut(count));
}"""
SURVEY = """async ([runs, longestSide]) => {
    const { Leaves } = await import("/page/js/regions/leaves.js");
    const leaves = new Leaves(runs, longestSide);
    return {
        cells: Array.from(leaves.grid.cells, (leaf) => leaves.ids[leaf]),
        areas: leaves.measure().map(({ area }) => area),
        pairs: leaves.borders.map(({ sides }) => sides.map((leaf) => leaves.ids[leaf])),
    };
}"""
HALVES = """async (width) => {
    const { brightestHalves } = await import("/page/js/viewer/reductions.js");
    return [700, 701, 702, 703].map((x) => {
        const picture = new OffscreenCanvas(width, 9);
        const context = picture.getContext("2d");
        context.fillRect(0, 0, width, 9);
        Object.assign(context, { fillStyle: "rgb(200 0 0)" }).fillRect(x, x % 9, 1, 1);
        const smallest = brightestHalves(picture).at(-1);
        const { data } = smallest.getContext("2d").getImageData(0, 0, smallest.width, 9);
        return [smallest.width, Math.max(...data.filter((_, index) => index % 4 === 0))];
    });
}"""
DECIDED = """async ([runs, choices]) => {
    const { RunMap, decidedRuns } = await import("/page/js/review/runs.js");
    const [consensus, places, ...inputs] = [runs.consensus, runs.disputes, ...runs.inputs].map(
        (each) => new RunMap(each));
    return decidedRuns(consensus, places, (dispute) => inputs[choices[dispute]], runs.void);
}"""


def test_the_browser_takes_versions_as_the_engine_does(visitor):
    for seed in range(5):
        consensus = segfuse.fuse(raters("classes", seed, 4), kind="classes", void=3)
        runs = json.loads(encode_versions(consensus))
        choices = np.random.default_rng(seed).integers(4, size=len(consensus.disputes)).tolist()
        for number, index in enumerate(choices):
            consensus = consensus.take(number, index)
        found = visitor.page.evaluate(DECIDED, [runs, choices])
        assert (np.repeat(found["labels"], found["lengths"]) == consensus.labels.ravel()).all()


def test_one_bright_pixel_outlasts_the_reduction_of_a_large_picture(visitor):
    assert visitor.page.evaluate(HALVES, 3001) == [[376, 200]] * 4


def test_the_browser_cuts_as_the_engine_does(visitor):
    rng = np.random.default_rng(0)
    for size in (0, 1, 2, 5, 9, 40):
        heights = np.where(rng.random(size) < 0.2, NEVER, rng.random(size))
        hierarchy = Hierarchy(Runs.encode(np.arange(size + 2, dtype=np.int32)[None]), heights)
        counts = list(range(1, size + 4))
        wanted = [hierarchy.cut(regions=count)[0].tolist() for count in counts]
        assert visitor.page.evaluate(CUTS, [heights.tolist(), counts]) == wanted


def test_a_large_map_is_sampled_for_show_and_measured_in_full(visitor):
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (1, 9), (9, 1), (6, 7), (12, 5)]:
        small = rng.choice([-4, 0, 3, 10, 2**40], shape)
        labels = small.repeat(3, axis=0).repeat(3, axis=1)
        runs = json.loads(encode_runs(labels))
        found = visitor.page.evaluate(SURVEY, [runs, max(shape)])

        assert found["cells"] == small.ravel().tolist()
        assert found["areas"] == np.unique(labels, return_counts=True)[1].tolist()
        sides = [
            *zip(small[1:].flat, small[:-1].flat, strict=True),
            *zip(small[:, 1:].flat, small[:, :-1].flat, strict=True),
        ]
        touching = {frozenset(pair) for pair in sides if pair[0] != pair[1]}
        assert set(map(frozenset, found["pairs"])) == touching


def test_the_page_needs_no_key_and_runs_only_its_own_scripts(service):
    answer = service.locked.get("/", headers={"Authorization": ""})
    policy = answer.raise_for_status().headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
