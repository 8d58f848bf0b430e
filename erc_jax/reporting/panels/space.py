"""How the classes lie among the vectors that the model predicts from."""

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from erc_jax.metrics import silhouettes
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.palette import swatches
from erc_jax.reporting.panels.classes import commonest
from erc_jax.reporting.run import Run
from erc_jax.reporting.selection import evenly_spaced

MAX_POINTS = 1000
_FEWEST_POINTS = 8
_SIDE, _MARGIN = 480, 14


def _points(run: Run, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Vectors of labelled turns, and their classes' numbers."""
    known = [turn for turn in run.labelled if "vector" in turn and np.isfinite(turn["vector"]).all()]
    turns, index = evenly_spaced(known, limit), {label: i for i, label in enumerate(run.classes)}
    return np.array([turn["vector"] for turn in turns]), np.array([index[turn["label"]] for turn in turns], int)


def silhouette_scores(run: Run) -> Panel | None:
    vectors, classes = _points(run, len(run.labelled))
    if len(set(classes.tolist())) < 2:
        return None
    scores = silhouettes(vectors, classes)
    members = {label: classes == run.classes.index(label) for label in commonest(run)}
    rows = {label: (float(scores[own].mean()), int(own.sum())) for label, own in members.items() if own.any()}
    body = fill("silhouettes.html", rows=rows, neutral=run.neutral, swatches=swatches(run.classes))
    return Panel("silhouettes", "Silhouette scores", body, half=True)


def tsne_map(run: Run) -> Panel | None:
    vectors, classes = _points(run, MAX_POINTS)
    if len(vectors) < _FEWEST_POINTS or vectors.shape[1] < 2 or not np.ptp(unit := normalize(vectors), 0).any():
        return None
    places = TSNE(perplexity=min(30, len(unit) / 4), max_iter=500, random_state=0).fit_transform(unit).astype(float)
    places = (
        _SIDE / 2 + (places - places.min(0) - np.ptp(places, 0) / 2) * (_SIDE - 2 * _MARGIN) / np.ptp(places, 0).max()
    )
    shown = [(label, places[classes == run.classes.index(label)]) for label in commonest(run)]
    # The commonest are drawn first, so that they hide no rare class.
    clouds = [
        (label, own.round(1).tolist(), np.median(own, 0).round(1).tolist())
        for label, own in sorted(shown, key=lambda pair: -len(pair[1]))
        if len(own)
    ]
    counts = {"shown": sum(len(own) for _, own in shown), "total": len(run.labelled)}
    body = fill("map.html", clouds=clouds, side=_SIDE, swatches=swatches(run.classes), **counts)
    return Panel("map", "t-SNE map", body, half=True)
