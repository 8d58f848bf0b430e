"""EmotionLines' Friends part, with each turn's five votes."""

import json
import re
from pathlib import Path

import ftfy.fixes

from erc_jax.data.conversation import Conversation, Turn, winner
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.corpora.sources import Source
from erc_jax.data.files import read_lines
from erc_jax.errors import UserError

_URL = "https://raw.githubusercontent.com/bshmueli/EmotionX-2019/588143cdf7b8a7a33d7cfa959673a0df4c14601d"
_SHA256 = {
    "train": "7dd965269643b304059225e5c671d6f0d5177287874a60008f27097534976d23",
    "dev": "5921afe61c08a3057e9ce0fb8fe38b1396d569fd777046d1ae7648da247fd2d2",
    "test": "d609fa66fa0b27c99e6e67f56aa5f34918ecb7916e322d57362b375b694b4613",
}
_LABELS = ("neutral", "joy", "sadness", "fear", "anger", "surprise", "disgust")  # In the order of the digits.


class EmotionLines(ConversationBuilder):
    """Scenes of Friends (Chen, Hsu, Kuo, Huang and Ku, LREC 2018)."""

    SOURCES = tuple(
        Source(f"emotionlines/friends.{split}.json", f"{_URL}/2018_EmotionX.zip", sha256, f"friends.{split}.json")
        for split, sha256 in _SHA256.items()
    )
    SELECT = "nll_ma"

    def parse(self) -> Splits:
        return {split: _read(path) for split, path in zip(_SHA256, self.files.values(), strict=True)}


def _read(path: Path) -> list[Conversation]:
    text, conversations = "".join(read_lines(path)), list[Conversation]()
    try:
        for dialogue in json.loads(text):
            conversations.append(Conversation(str(len(conversations)), tuple(map(_turn, dialogue))))
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}, dialogue {len(conversations) + 1}: not EmotionLines' layout ({error!r})") from None
    return conversations


def _turn(row: dict[str, str]) -> Turn:
    if not re.fullmatch(r"(?!0+$)[0-9]{7}", row["annotation"]):
        raise ValueError(f"the annotation {row['annotation']} is not seven digits")
    votes = {label: int(digit) for label, digit in zip(_LABELS, row["annotation"], strict=True) if digit != "0"}
    return Turn(row["speaker"], ftfy.fixes.fix_c1_controls(row["utterance"]).strip(), winner(votes), votes=votes)
