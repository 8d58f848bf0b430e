"""Scores by class, and which classes are taken for which."""

import collections

from sklearn import metrics

from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.palette import swatches
from erc_jax.reporting.run import Run

MAX_CLASSES = 40
_MAX_CLASSES_IN_HALF_WIDTH = 9


def class_scores(run: Run) -> Panel | None:
    if not run.labelled:
        return None
    shown = _commonest(run)
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        *_indices(run), labels=[run.classes.index(label) for label in shown], average=None, zero_division=0
    )
    rows = zip(shown, precision.tolist(), recall.tolist(), f1.tolist(), support.astype(int).tolist(), strict=True)
    body = fill("classes.html", rows=list(rows), total=len(run.classes), swatches=swatches(run.classes))
    return Panel("classes", "Scores by class", body, half=True)


def confusion(run: Run) -> Panel | None:
    if not run.labelled:
        return None
    shown = _commonest(run)
    pairs = collections.Counter((turn["label"], turn["emotion"]) for turn in run.labelled)
    support = collections.Counter(turn["label"] for turn in run.labelled)
    rows = {
        true: [
            (predicted, pairs[true, predicted], pairs[true, predicted] / (support[true] or 1)) for predicted in shown
        ]
        for true in shown
    }
    small = len(shown) <= _MAX_CLASSES_IN_HALF_WIDTH
    body = fill("confusion.html", rows=rows, total=len(run.classes), small=small, swatches=swatches(run.classes))
    return Panel("confusion", "Confusion matrix", body, half=small)


def _indices(run: Run) -> tuple[list[int], list[int]]:
    """True and predicted classes as numbers: an array of strings would be as wide as the longest label."""
    index = {label: number for number, label in enumerate(run.classes)}
    return [index[turn["label"]] for turn in run.labelled], [index[turn["emotion"]] for turn in run.labelled]


def _commonest(run: Run) -> list[str]:
    """The classes that fit on the page, in the model's order."""
    support = collections.Counter(turn["label"] for turn in run.labelled)
    kept = set(sorted(run.classes, key=lambda label: -support[label])[:MAX_CLASSES])
    return [label for label in run.classes if label in kept]
