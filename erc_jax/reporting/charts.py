"""Line and scatter charts as inline SVG."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Literal

from markupsafe import Markup

from erc_jax.reporting.formats import finite
from erc_jax.reporting.page import fill

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 340, 44, 14, 10, 36
_MAX_MARKED_POINTS = 40

Point = tuple[float | None, float | None]


@dataclasses.dataclass(frozen=True)
class Series:
    """Points to draw. One that is missing or not finite leaves a gap."""

    points: Sequence[Point]
    style: Literal["solid", "dashed", "cloud", "guide"] = "solid"
    name: str = ""  # For the key.
    colour: str = ""  # In place of the style's.
    tag: str = ""  # Written at the first point.


@dataclasses.dataclass(frozen=True)
class Axis:
    """Round ticks, and the pixels at which the first and the last are drawn."""

    ticks: list[float]
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def ticks(values: Iterable[float | None], min_step: float = 0.0) -> list[float]:
    """Two or more multiples of 1, 2 or 5 times a power of ten that enclose the finite values."""
    known = [value for value in values if finite(value)] or [0.0, 1.0]
    low, high = min(known), max(known)
    if high - low <= 1e-4 * abs(high):
        margin = abs(high) / 10 or 1.0
        low, high = low - margin, high + margin
    rough = max((high - low) / 6, min_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def chart(
    title: str,
    series: Sequence[Series],
    x_title: str,
    *,
    x_ticks: list[float] | None = None,
    y_ticks: list[float] | None = None,
    height: int = 190,
) -> Markup:
    """A figure that scales with its column. Axes without given ticks fit the series."""
    points = [point for one in series for point in one.points]
    x = Axis(x_ticks or ticks(point[0] for point in points), _LEFT, _WIDTH - _RIGHT)
    y = Axis(y_ticks or ticks(point[1] for point in points), height - _BOTTOM, _TOP)
    drawn = [(one, *_paths(one, x, y)) for one in series]
    return fill("chart.html", title=title, x_title=x_title, x=x, y=y, drawn=drawn, width=_WIDTH, height=height)


def _paths(series: Series, x: Axis, y: Axis) -> tuple[str, list[tuple[float, float]]]:
    """The series' line as SVG path data, and the centres of its markers."""
    line, markers, command = [], [], "M"
    for across, up in series.points:
        if finite(across) and finite(up):
            markers.append((x(across), y(up)))
            line.append(f"{command}{x(across)} {y(up)}")
            command = "L"
        else:
            command = "M"
    if series.style == "cloud":
        return "", markers
    return "".join(line), markers if series.style != "guide" and len(markers) <= _MAX_MARKED_POINTS else []
