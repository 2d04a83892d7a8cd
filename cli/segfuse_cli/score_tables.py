"""The tables that `segfuse evaluate` prints: the scores that suit the maps' kind."""

from segfuse import DataSetScores, Scores
from segfuse_cli import console

CLASS_TITLES = {
    "dice": "Dice",
    "iou": "IoU",
    "hd95": "HD95",
    "mean_surface_distance": "Mean distance",
    "surface_dice": "Surface Dice",
}
INSTANCE_TITLES = {
    "pq": "PQ",
    "sq": "SQ",
    "rq": "RQ",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "true_positives": "Matched",
    "false_positives": "Spurious",
    "false_negatives": "Missed",
}
POOLED_TITLES = {
    "ap": "AP",
    "ap50": "AP50",
    "ap75": "AP75",
    **INSTANCE_TITLES,
    "iou": "IoU",
    "dice": "Dice",
    **{name: title for name, (title, _) in console.SCORE_TITLES.items()},
}
FURTHER_TITLES = {
    "ap_small": "AP small",
    "ap_medium": "AP medium",
    "ap_large": "AP large",
    "ar1": "AR at 1",
    "ar10": "AR at 10",
    "ar100": "AR at 100",
}
WIDEST_CONFUSION = 16  # classes: more would not fit a terminal


def show_scores(scores: Scores, is_detected: bool) -> None:
    """A kind that was detected may be wrong, so then those of other kinds follow its scores."""
    tables = {"regions": _show_regions}
    if scores.pq is not None:
        tables = {"instances": _show_instances} | tables
    if scores.classes:
        tables = {"classes": _show_classes} | tables
    tables.pop("classes" if scores.kind == "probabilities" else scores.kind)(scores)
    if is_detected:
        for kind, show in tables.items():
            console.say(f"As {kind}:")
            show(scores)
    if scores.void_share:
        console.say(f"{100 * scores.void_share:.3g}% of the pixels are void, and left out.")
    console.say(f"Scored as {scores.kind}, since {scores.reason}.")


def show_data_set_scores(scores: DataSetScores) -> None:
    """A row for each class, and a last one for all."""
    pooled = scores.to_dict()
    names = [name for name in POOLED_TITLES if name in pooled]
    scored = [*scores.classes.items(), ("All", pooled)]
    rows = ([title, *map(each.get, names)] for title, each in scored)
    console.show_table([["Class", *map(POOLED_TITLES.get, names)], *rows], decimals=4)
    console.say("")
    if scores.ap is not None:
        console.show_table(
            [list(FURTHER_TITLES.values()), list(map(pooled.get, FURTHER_TITLES))], 4
        )
        console.say("")
    if scores.missing:
        lacking = console.counted(len(scores.missing), "image")
        console.say(
            f"The results lack {lacking}, such as {scores.missing[0]}: all there is missed."
        )
    console.say(f"Scored {console.counted(scores.image_count, 'image')} as {scores.kind}.")


def _show_regions(scores: Scores) -> None:
    is_volume = scores.bde is None
    rows = (
        [title, getattr(scores, name), f"{better:6} is better"]
        for name, (title, better) in console.SCORE_TITLES.items()
        if not (is_volume and getattr(scores, name) is None)
    )
    console.show_table(rows, decimals=4)
    console.say("")


def _show_instances(scores: Scores) -> None:
    rows = ([title, getattr(scores, name)] for name, title in INSTANCE_TITLES.items())
    console.show_table(rows, decimals=4)
    console.say(f"Instances match at an IoU of {scores.iou_threshold:g} or more.")
    console.say("")


def _show_classes(scores: Scores) -> None:
    classes = scores.classes or {}
    titles = [f"{id_} {each.name or ''}".strip() for id_, each in classes.items()]
    scored = [*zip(titles, classes.values(), strict=True), ("Mean without 0", scores)]
    rows = ([title, *(getattr(each, name) for name in CLASS_TITLES)] for title, each in scored)
    console.show_table([["Class", *CLASS_TITLES.values()], *rows], decimals=4)
    spacing = " x ".join(f"{step:g}" for step in scores.spacing or ())
    console.say(f"The spacing is {spacing}, and surfaces agree within {scores.tolerance:g}.")
    console.say("")
    if scores.confusion is not None and len(classes) <= WIDEST_CONFUSION:
        counts = ([title, *row] for title, row in zip(titles, scores.confusion, strict=True))
        console.show_table([["True \\ predicted", *classes], *counts])
        console.say("")
