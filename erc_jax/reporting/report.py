"""Puts the panels together as one page."""

from collections.abc import Callable

from erc_jax.reporting import formats
from erc_jax.reporting.header import header
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.panels import (
    affect,
    classes,
    curves,
    errors,
    regression,
    shifts,
    space,
    timelines,
    uncertainty,
    votes,
)
from erc_jax.reporting.run import Run

PANELS: list[Callable[[Run], Panel | None]] = [
    curves.learning_curves,
    shifts.emotion_shifts,
    classes.class_scores,
    classes.confusion,
    uncertainty.reliability_diagram,
    uncertainty.reject_curves,
    votes.voted_and_predicted,
    space.silhouette_scores,
    space.tsne_map,
    classes.transitions,
    regression.predicted_against_true,
    affect.label_space,
    errors.confident_errors,
    timelines.timelines,
]


def render(run: Run) -> str:
    """One HTML page that loads nothing and runs no script."""
    panels = [panel for build in PANELS if (panel := build(run)) is not None]
    return formats.writable(str(fill("report.html", run=run, header=header(run), panels=panels)))
