"""The labels in the plane of valence and arousal."""

from typing import Any

import numpy as np

from erc_jax.reporting.charts import Series, chart, ticks
from erc_jax.reporting.formats import clip
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.palette import swatches
from erc_jax.reporting.panels.classes import commonest
from erc_jax.reporting.run import Run, true_labels


def label_space(run: Run) -> Panel | None:
    if not run.anchors or not run.labels:
        return None
    colours, series, rows = swatches(run.classes), [], []
    for label in (each for each in commonest(run) if each in run.anchors):
        own = [(x["valence"], x["arousal"]) for turns in run.conversations for x in turns if label in true_labels(x)]
        points: list[Any] = [run.anchors[label][:2], *([tuple(np.mean(own, 0).tolist())] if own else [])]
        series.append(Series(points, colour=colours[label].colour, tag=clip(label, 14)))
        rows.append((label, points))
    scale = ticks([0, 1, *(x for _, points in rows for point in points for x in point)])
    figure = chart("Arousal", series, "valence", x_ticks=scale, y_ticks=scale, height=320)
    return Panel("affect", "Labels in valence and arousal", fill("affect.html", figure=figure), half=True)
