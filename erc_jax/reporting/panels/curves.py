"""Training loss and the dev score over each stage."""

from typing import Any

from markupsafe import Markup

from erc_jax.reporting import formats
from erc_jax.reporting.charts import Point, Series, chart
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.run import Run
from erc_jax.reporting.selection import evenly_spaced

MAX_POINTS = 200


def learning_curves(run: Run) -> Panel | None:
    stages = {name: entries for name, entries in run.history.items() if entries}
    if not stages:
        return None
    charts = {name: _charts(entries, run.select) for name, entries in stages.items()}
    thinned = any(len(entries) > MAX_POINTS for entries in stages.values())
    body = fill("curves.html", charts=charts, thinned=thinned, limit=MAX_POINTS)
    return Panel("curves", "Learning curves", body, half=True)


def _charts(entries: list[dict[str, Any]], select: str) -> list[Markup]:
    shown = evenly_spaced(entries, MAX_POINTS)
    charts = [chart("Training loss", [Series([(entry["epoch"], entry.get("loss")) for entry in shown])], "epoch")]
    # An earlier stage may have other targets, and so other metrics, than the run.
    measured = entries[-1].get("dev") or {}
    metric = next((name for name in (*select.split("+"), *measured) if name in measured), None)
    if metric is None:
        return charts
    scale, unit = (100, " (%)") if formats.is_percentage(metric) else (1, "")

    def point(entry: dict[str, Any]) -> Point:
        value = (entry.get("dev") or {}).get(metric)
        return entry["epoch"], scale * value if formats.finite(value) else None

    title = f"{formats.metric_title(metric)} on dev{unit}"
    return [*charts, chart(title, [Series([point(entry) for entry in shown])], "epoch")]
