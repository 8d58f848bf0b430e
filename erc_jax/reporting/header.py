"""The top of the page: the headline scores and what the model is."""

from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from erc_jax.reporting.page import fill
from erc_jax.reporting.run import Run

_FACTS = {
    "data.corpus": "Corpus",
    "data.train": "Training file",
    "encoder.kind": "Encoder kind",
    "encoder.name": "Encoder",
    "encoder.view": "View",
    "context.kind": "Context model",
    "train.epochs": "Epochs",
    "seed": "Seed",
}


def header(run: Run) -> Markup:
    settings = dict(_flatten(run.settings))
    headline = run.metrics.get(run.split, {})
    shown = dict(settings)
    if "train.epochs" in shown and (history := run.history.get("final")):  # The setting may be only a limit.
        shown["train.epochs"] = f"{history[-1]['epoch']:.4g}"
    return fill(
        "header.html",
        run=run,
        metrics=sorted(headline, key=lambda metric: metric not in run.select.split("+")),
        facts={title: shown[key] for key, title in _FACTS.items() if shown.get(key) not in (None, "")},
        settings=settings,
        turns=sum(map(len, run.conversations)),
    )


def _flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
