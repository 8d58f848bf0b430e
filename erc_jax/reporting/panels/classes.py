"""Scores by class, and which classes are taken for which, and which follow which."""

import collections

from sklearn import metrics

from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.palette import swatches
from erc_jax.reporting.run import Run

MAX_CLASSES = 40
_MAX_CLASSES_IN_HALF_WIDTH = 9


def class_scores(run: Run) -> Panel | None:
    shown, several = commonest(run), [x for turns in run.conversations for x in turns if x.get("labels") is not None]
    if not run.labelled and not several:
        return None
    marks = ([[label in turn[key] for label in run.classes] for turn in several] for key in ("labels", "emotions"))
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        *(marks if several else _indices(run)),
        labels=[run.classes.index(label) for label in shown],
        average=None,
        zero_division=0,
    )
    rows = zip(shown, precision.tolist(), recall.tolist(), f1.tolist(), support.astype(int).tolist(), strict=True)
    body = fill("classes.html", rows=list(rows), total=len(run.classes), swatches=swatches(run.classes))
    return Panel("classes", "Scores by class", body, half=True)


def confusion(run: Run) -> Panel | None:
    if not run.labelled:
        return None
    shown = commonest(run)
    pairs = collections.Counter((turn["label"], turn["emotion"]) for turn in run.labelled)
    support = collections.Counter(turn["label"] for turn in run.labelled)
    rows = {
        true: [
            (predicted, pairs[true, predicted], pairs[true, predicted] / (support[true] or 1)) for predicted in shown
        ]
        for true in shown
    }
    note = "Turns by true class (rows) and predicted class (columns), shaded by their share of the row."
    return _matrix("confusion", "Confusion matrix", note, rows, run)


def transitions(run: Run) -> Panel | None:
    if run.transitions is None:
        return None
    shown = {label: run.labels.index(label) for label in commonest(run) if label in run.labels}
    rows = {
        label: [(after, round(100 * run.transitions[i][j]), run.transitions[i][j]) for after, j in shown.items()]
        for label, i in shown.items()
    }
    note = (
        "In the training split, the percentage of each class’s turns (rows) that are followed by each class "
        "(columns), whoever speaks. CLED’s virtual samples use it, or start from it if the transition is learned."
    )
    return _matrix("transitions", "Transition matrix", note, rows, run)


def _matrix(anchor: str, title: str, note: str, rows: dict[str, list[tuple[str, int, float]]], run: Run) -> Panel:
    small, colours = len(rows) <= _MAX_CLASSES_IN_HALF_WIDTH, swatches(run.classes)
    body = fill("matrix.html", note=note, rows=rows, total=len(run.classes), small=small, swatches=colours)
    return Panel(anchor, title, body, half=small)


def _indices(run: Run) -> tuple[list[int], list[int]]:
    """True and predicted classes as numbers: an array of strings would be as wide as the longest label."""
    index = {label: number for number, label in enumerate(run.classes)}
    return [index[turn["label"]] for turn in run.labelled], [index[turn["emotion"]] for turn in run.labelled]


def commonest(run: Run) -> list[str]:
    """The classes that fit on the page, in the model's order."""
    support = collections.Counter(turn["label"] for turn in run.labelled)
    kept = set(sorted(run.classes, key=lambda label: -support[label])[:MAX_CLASSES])
    return [label for label in run.classes if label in kept]
