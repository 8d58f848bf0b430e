"""Fills the templates. Every value passes through Jinja's autoescaping here."""

import dataclasses
from typing import Any

import jinja2
from markupsafe import Markup

from erc_jax.reporting import formats

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("erc_jax.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    clip=formats.clip,
    counted=formats.counted,
    decimal=formats.decimal,
    metric_title=formats.metric_title,
    metric_value=formats.metric_value,
    percent=formats.percent,
    thousands="{:,}".format,
    utterance=lambda text: formats.clip(text, formats.TEXT_CHARACTERS),
)


@dataclasses.dataclass(frozen=True)
class Panel:
    """A section of the page.

    Attributes:
      id: Its anchor.
      title: Its heading.
      body: HTML from `fill`. A plain string is shown as text.
      half: Whether it may share a row with a neighbour on a wide screen.
    """

    id: str
    title: str
    body: Markup | str
    half: bool = False


def fill(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(**values))
