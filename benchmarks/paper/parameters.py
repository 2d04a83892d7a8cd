"""What the parameters do: the ensemble's size (figure 6), alpha (figure 4), the grid search."""

from collections import defaultdict

from matplotlib.figure import Figure

from benchmarks.berkeley import climb, print_table, record_of
from benchmarks.paper.lab import SCORES, example_photo, fmbfm, gallery, lone_member, score_cells
from segfuse.methods.ensemble.colour import COLOUR_SPACES

SPACE_COUNTS = (1, 2, 3, 4, 6, 12)
ALPHAS = (0.5, 0.7, 0.8, 0.86, 0.9, 0.99)
PAPERS_CHOICE = {"k_max": 8, "alpha": 0.86, "tau": 16.0}
GRID = {
    "k_max": list(range(5, 11)),
    "alpha": [percent / 100 for percent in range(50, 101, 2)],
    "tau": [2.0**power for power in range(-3, 5)],
}


def ensemble_size(lab):
    records = defaultdict(list)
    for number, (rgb, truths) in enumerate(lab.images()):
        for count in SPACE_COUNTS:
            result = fmbfm(rgb, colour_spaces=COLOUR_SPACES[:count])
            records[len(result.members)].append(record_of(result.labels, truths))
        records[1].append(record_of(lone_member(result, number, rgb), truths))
    rows = [[size, *score_cells(records[size])] for size in sorted(records)]
    print_table(f"Figure 6: ensemble size ({len(records[1])} images)", ["Members", *SCORES], rows)

    figure = Figure((5, 3), layout="constrained")
    axes = figure.add_subplot(xlabel="Members fused", ylabel="PRI", xticks=sorted(records))
    axes.plot([row[0] for row in rows], [row[1] for row in rows], "o-")
    axes.grid(alpha=0.3)
    lab.save(figure, "paper-ensemble-size.png")


def _by_alpha(rgb):
    ensemble = {}
    return {alpha: fmbfm(rgb, alpha=alpha, checkpoint=ensemble).labels for alpha in ALPHAS}


def alpha_sweep(lab):
    records = defaultdict(list)
    for rgb, truths in lab.images(100):
        for alpha, labels in _by_alpha(rgb).items():
            records[alpha].append(record_of(labels, truths))
    print_table(
        f"Figure 4: alpha ({len(records[ALPHAS[0]])} images)",
        ["alpha", *SCORES],
        [[f"{alpha:g}", *score_cells(each)] for alpha, each in records.items()],
    )

    photo = example_photo()
    maps = {
        f"alpha {a:g}: {labels.max()} regions": labels for a, labels in _by_alpha(photo).items()
    }
    lab.save(gallery(photo, maps, columns=3), "paper-alpha.jpg")


def grid_search(lab):
    """The paper's local search for the best PRI, on its grid and from its choice."""
    images = [(*image, defaultdict(dict)) for image in lab.images(100, ["train"])]
    visited = {}

    def pri(**options):
        records = [
            record_of(fmbfm(rgb, checkpoint=ensembles[options["k_max"]], **options).labels, truths)
            for rgb, truths, ensembles in images
        ]
        cells = visited[tuple(options.values())] = score_cells(records)
        return cells[0]

    best = climb(GRID, PAPERS_CHOICE, pri)
    ending = ", ".join(f"{name} {value:g}" for name, value in best.items())
    print_table(
        f"Grid search on train ({len(images)} images), from the paper's choice to {ending}",
        [*GRID, *SCORES],
        [[*(f"{value:g}" for value in point), *visited[point]] for point in sorted(visited)],
    )
