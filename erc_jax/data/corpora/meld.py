"""MELD, from its authors' CSV files."""

import dataclasses

import ftfy.fixes

from erc_jax.data.conversation import Conversation
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.corpora.sources import Source
from erc_jax.data.tables import read_table

_URL = "https://raw.githubusercontent.com/declare-lab/MELD/2d2011b409d3ca2d7e94460cd007d434b1d0a102/data/MELD"
_SHA256 = {
    "train": "d2fa2d6529cf03cac2989efec05c9b27d8fd2f4c8fc5974c7ae88aa537fa02db",
    "dev": "2e89c6f8aa182d6f62f8c6331aece905ac7273ca4999660bfb5213e1d0370c1c",
    "test": "8d37103938f7067600839fe29d5a114a6cd1bcdafb75bec101e06464c5006888",
}


class Meld(ConversationBuilder):
    """Scenes of Friends with seven emotions and three sentiments (Poria et al., ACL 2019)."""

    SOURCES = tuple(
        Source(f"meld/{split}_sent_emo.csv", f"{_URL}/{split}_sent_emo.csv", sha256)
        for split, sha256 in _SHA256.items()
    )

    def parse(self) -> Splits:
        return {
            split: [_repair(dialogue) for dialogue in read_table(path, labelled=True, label_column=self.task)]
            for split, path in zip(_SHA256, self.files.values(), strict=True)
        }


def _repair(dialogue: Conversation) -> Conversation:
    """Restores the punctuation that copies older than November 2020 carry as control characters."""
    turns = (dataclasses.replace(turn, text=ftfy.fixes.fix_c1_controls(turn.text)) for turn in dialogue.turns)
    return Conversation(dialogue.id, tuple(turns))
