"""Synthetic runs, and a parsed view of their reports."""

import dataclasses
import html.parser

import numpy as np
import pytest

from erc_jax.reporting.report import render
from erc_jax.reporting.run import Run


@dataclasses.dataclass
class Element:
    tag: str
    attrs: dict
    children: list = dataclasses.field(default_factory=list)

    def walk(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.walk()

    def all(self, tag=None, css=None):
        return [e for e in self.walk() if tag in (None, e.tag) and css in (None, *e.attrs.get("class", "").split())]

    def section(self, name):
        return next((e for e in self.walk() if e.attrs.get("id") == name), None)

    def rows(self):
        """The cells' text, without the table's heading."""
        return [[cell.text for cell in row.walk() if cell.tag in ("th", "td")] for row in self.all("tr")[1:]]

    @property
    def text(self):
        return " ".join(" ".join(c if isinstance(c, str) else c.text for c in self.children).split())


class Parser(html.parser.HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


@pytest.fixture
def page_of():
    def parse(run):
        parser = Parser()
        parser.feed(render(run))
        (root,) = parser.open
        return root

    return parse


@pytest.fixture
def make_run():
    def make(lengths=(6, 9, 1, 12, 8), labels=("anger", "joy", "neutral"), scores=(), attention=False, **changes):
        rng = np.random.default_rng(0)
        labels = () if scores else labels

        def turn(conversation, index, length):
            known = rng.random() > 0.15
            row = {
                "conversation": f"c{conversation}",
                "turn": index,
                "speaker": "AB"[rng.integers(2)],
                "text": f"words {conversation}/{index}.",
            }
            if attention:
                row["attention"] = rng.dirichlet(np.ones(length)).tolist()
            if scores:
                targets = {score: rng.normal() for score in scores}
                row |= {score: value + rng.normal() for score, value in targets.items()}
                return row | {"targets": targets if known else None}
            weights = rng.dirichlet(np.ones(len(labels)))
            return row | {
                "emotion": labels[weights.argmax()],
                "probabilities": dict(zip(labels, weights.tolist(), strict=True)),
                "confidence": weights.max(),
                "label": labels[rng.integers(len(labels))] if known else None,
            }

        dev = {"pearson_r": 0.5, "mae": 0.25} if scores else {"accuracy": 0.7, "weighted_f1": 0.612}
        run = Run(
            name="trial",
            settings={"seed": 0, "encoder": {"name": "tiny-encoder"}, "context": {"kind": "dialogue_rnn"}},
            labels=labels,
            scores=scores,
            select="mae" if scores else "weighted_f1",
            reads_later_turns=False,
            metrics={"dev": dev, "test": {name: value - 0.1 for name, value in dev.items()}},
            history={"final": [{"step": 10 * n, "epoch": n, "loss": 1 / n, "dev": dev} for n in (1, 2, 4)]},
            split="test",
            conversations=[[turn(c, i, length) for i in range(length)] for c, length in enumerate(lengths)],
        )
        return dataclasses.replace(run, **changes)

    return make
