"""Corpora of lone sentences: GoEmotions, ISEAR, SemEval-2018 E-c and EmoBank."""

import csv
import html
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from erc_jax.data.conversation import AXES, Conversation, Turn
from erc_jax.data.corpora import sources
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.corpora.sources import Source
from erc_jax.data.files import error_at, read_lines
from erc_jax.data.splits import deal
from erc_jax.errors import UserError

_GITHUB = "https://raw.githubusercontent.com"
_SPLITS = ("train", "dev", "test")
_GOEMOTIONS = {
    "train.tsv": "1c254a142be5c00e80d819b9ae1bbd36d94b2eeb8f4b1271846508d57e57d9c5",
    "dev.tsv": "575489c079c9de1097062a01738f998590d6b7ead66dd1c9fd1d2ba01fd8bc62",
    "test.tsv": "0587b2dd8b27b97352adbfc3fb083d46005c8946657fdc2b1ca8b1cc7f1f8be4",
    "emotions.txt": "45c3ef86782d2a4d7fedcd6d8c111aa0d0e94720689bd164fac94fefb4495a89",
    "ekman_mapping.json": "d6b1fea382917c1685c42e1324a0344106be9390f52a3850ce032656d103a328",
}


def _sentences(
    path: Path, rows: Iterable[list[str]], read: Callable[[list[str]], tuple[str, Turn]], first: int
) -> list[Conversation]:
    """`read` gives a row's id and turn, and `first` is the first row's line."""
    found = []
    for line, row in enumerate(rows, first):
        if any(cell.strip() for cell in row):
            try:
                name, turn = read(row)
            except IndexError, KeyError, ValueError:
                raise error_at(path, line, "this row is not in the published layout; replace the file") from None
            found.append(Conversation(name, (turn,)))
    return found


class GoEmotions(ConversationBuilder):
    """Reddit comments with one or more of 27 emotions and neutral (Demszky et al., ACL 2020)."""

    SOURCES = tuple(
        Source(f"goemotions/{name}", f"{_GITHUB}/google-research/google-research/master/goemotions/data/{name}", sha256)
        for name, sha256 in _GOEMOTIONS.items()
    )
    SELECT = "micro_f1"

    def parse(self) -> Splits:
        *tables, listed, mapping = self.files.values()
        names = [line.strip() for line in read_lines(listed)]
        if self.task == "ekman":
            groups = {name: group for group, own in json.loads("".join(read_lines(mapping))).items() for name in own}
            names = [groups.get(name, name) for name in names]

        def read(row: list[str]) -> tuple[str, Turn]:
            text, numbers, name = row
            return name, Turn("", text.strip(), labels=tuple(sorted({names[int(i)] for i in numbers.split(",")})))

        return {
            split: _sentences(path, csv.reader(read_lines(path), delimiter="\t"), read, 1)
            for split, path in zip(_SPLITS, tables, strict=True)
        }


class Isear(ConversationBuilder):
    """People's reports of a time they felt one of seven emotions (Scherer and Wallbott)."""

    SOURCES = (
        Source(
            "isear/isear.csv",
            f"{_GITHUB}/sinmaniphel/py_isear_dataset/948f4cf80161ea28e6dc5bfb4ad729f21ff47723/isear.csv",
            "370110fff70a1e1d9e23b10cf6db1f64876120fa02276afe5916fbfeb038cdca",
        ),
    )
    SELECT = "micro_f1"

    def parse(self) -> Splits:
        [path] = self.files.values()
        header, *rows = [line.strip().removesuffix("|").split("|") for line in read_lines(path)] or [[]]

        def read(row: list[str]) -> tuple[str, Turn]:
            # The export broke a text with quotation marks into further fields, wrote them as \ and \", and added one.
            text = " ".join(row[header.index("SIT") : -1]).replace("á", " ")
            if "\\" in text:
                text = re.sub(r'\\"?', '"', re.sub(r'(?<!\\)"\s*$', "", text))
            return row[header.index("MYKEY")], Turn("", " ".join(text.split()), row[header.index("Field1")])

        reports, place = _sentences(path, rows, read, 2), dict[str, str]()
        for label in {each.turns[0].label for each in reports}:
            place |= deal({each.id for each in reports if each.turns[0].label == label}, 0.7, 0.15)
        return {split: [each for each in reports if place[each.id] == split] for split in _SPLITS}


class SemEval(ConversationBuilder):
    """Tweets with any number of eleven emotions (Mohammad, Bravo-Marquez, Salameh and Kiritchenko, 2018)."""

    SELECT = "micro_f1"

    @classmethod
    def locate(cls) -> dict[str, Path]:
        files = {}
        for name in (f"semeval/2018-E-c-En-{split}.txt" for split in ("train", "dev", "test-gold")):
            if not (path := sources.find(name)):
                raise UserError(
                    f"{name} is missing; SemEval's terms forbid passing it on, so get it from "
                    f"https://competitions.codalab.org/competitions/17751, then put it at {sources.place(name)}"
                )
            files[name] = path
        return files

    def parse(self) -> Splits:
        return {split: self._read(path) for split, path in zip(_SPLITS, self.files.values(), strict=True)}

    @staticmethod
    def _read(path: Path) -> list[Conversation]:
        header, *rows = [line.rstrip("\n").split("\t") for line in read_lines(path)] or [[]]

        def read(row: list[str]) -> tuple[str, Turn]:
            text = re.sub(r"\\n|https?://\S+|@\w+", " ", html.unescape(row[1]))
            labels = (label for label, mark in zip(header[2:], row[2:], strict=True) if {"0": False, "1": True}[mark])
            return row[0], Turn("", " ".join(text.split()), labels=tuple(sorted(labels)))

        return _sentences(path, rows, read, 2)


class EmoBank(ConversationBuilder):
    """Sentences rated from 1 to 5 on three axes (Buechel and Hahn, EACL 2017). The scores are given from 0 to 1."""

    SOURCES = (
        Source(
            "emobank/emobank.csv",
            f"{_GITHUB}/JULIELab/EmoBank/248ce2a43e165a66d31aeaed83cff9641d6654e0/corpus/emobank.csv",
            "1ade4a4a453e880c0f39d0536d2b355e8a716e0cf88236c64cdb4d438cf9605b",
        ),
    )
    SELECT = "pearson_r"

    def parse(self) -> Splits:
        [path] = self.files.values()
        place = {}

        def read(row: list[str]) -> tuple[str, Turn]:
            name, split, *ratings, text = row
            place[name] = _SPLITS.index(split)
            return name, Turn(
                "", text.strip(), scores={x: (float(y) - 1) / 4 for x, y in zip(AXES, ratings, strict=True)}
            )

        rated = _sentences(path, csv.reader(read_lines(path)[1:]), read, 2)
        return {split: [each for each in rated if place[each.id] == i] for i, split in enumerate(_SPLITS)}
