"""XDailyDialog's Chinese dev and test files. The dev file is split to give something to train on."""

from pathlib import Path

from erc_jax.data.conversation import Conversation
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.corpora.dailydialog import parse_dialogue
from erc_jax.data.corpora.sources import Source
from erc_jax.data.files import read_fields
from erc_jax.data.splits import fixed_dev

_URL = "https://raw.githubusercontent.com/liuzeming01/XDailyDialog/6e7ecf54c9f169215b4b8c18995c7aac74117127/data"
_SHA256 = {
    "zh_dev_human.txt": "9c92368a48716ec0be3e0cc68b4d9c966facbd4d947db4a2824c3e3593c77741",
    "zh_test_human.txt": "fed29ef0cac938c4825dcdf7948c7cbedbc2233af88df422beb037b3d38a6579",
}


class XDailyDialog(ConversationBuilder):
    """DailyDialog in Chinese translation (Liu et al., 2023)."""

    SOURCES = tuple(Source(f"xdailydialog/{name}", f"{_URL}/{name}", sha256) for name, sha256 in _SHA256.items())
    SELECT = "macro_f1"

    def parse(self) -> Splits:
        dev, test = (_read(path) for path in self.files.values())
        return {**fixed_dev(dev), "test": test}


def _read(path: Path) -> list[Conversation]:
    rows = read_fields(path, ("utterances", "topic", "acts", "emotions"))
    return [parse_dialogue(utterances, emotions, path, line) for line, (utterances, _, _, emotions) in rows]
