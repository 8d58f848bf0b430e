"""IEMOCAP's turns as lone clips: the evaluators' votes, or SUPERB's four classes in five folds."""

import collections
import re
from pathlib import Path

from erc_jax.data.conversation import Clip, Conversation, Turn, winner
from erc_jax.data.corpora import iemocap
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.files import error_at, read_lines
from erc_jax.data.splits import hold_out
from erc_jax.errors import UserError

_VOTED = {"Happiness": "happy", "Excited": "happy", "Sadness": "sad", "Neutral": "neutral", "Anger": "angry"}
_VOTED |= dict.fromkeys(("Frustration", "Surprise", "Fear", "Disgust", "Other"), "other")
_SUPERB = {"hap": "happy", "exc": "happy", "sad": "sad", "neu": "neutral", "ang": "angry"}


class IemocapAudio(ConversationBuilder):
    """One session is the test set, and a fifth of the others' clips is dev (Busso et al., 2008)."""

    SELECT = "accuracy+uar"

    @classmethod
    def locate(cls) -> dict[str, Path]:
        return iemocap.release_files("EmoEvaluation")

    @classmethod
    def find_audio(cls, names: list[str]) -> dict[str, str]:
        return {name: str(iemocap.require(name)) for name in names}

    def parse(self) -> Splits:
        tested = 5 if self.task == "votes" else int(self.task[-1])
        clips: dict[bool, list[Conversation]] = {False: [], True: []}
        for name, path in self.files.items():
            folder = name.partition("/dialog/")[0]
            for turn, label, votes in _blocks(path):
                speaker = turn[:5] + turn.rpartition("_")[2][0]
                sound = Clip(f"{folder}/sentences/wav/{path.stem}/{turn}.wav")
                if self.task == "votes":
                    if not votes:
                        raise UserError(f"{path}: {turn} has no C-E lines; unpack the release again")
                    said = Turn(speaker, label=winner(votes), audio=sound, votes=dict(votes))
                elif label in _SUPERB:
                    said = Turn(speaker, label=_SUPERB[label], audio=sound)
                else:
                    continue
                clips[folder.endswith(str(tested))].append(Conversation(turn, (said,)))
        train, dev = hold_out(clips[False], 0.2, seed=0)
        return {"train": train, "dev": dev, "test": clips[True]}


def _blocks(path: Path) -> list[tuple[str, str, collections.Counter[str]]]:
    """Each turn's name, its label, and its votes. Each class that an evaluator, not an actor, names is one."""
    blocks: list[tuple[str, str, collections.Counter[str]]] = []
    for number, line in enumerate(read_lines(path), 1):
        if line.startswith("["):
            blocks.append((*iemocap.read_rating(path, number, line), collections.Counter()))
        elif line.startswith("C-E"):
            words = re.findall(r"\w+", line.partition(":")[2].partition("(")[0])
            if not blocks or not words or not set(words) <= _VOTED.keys():
                raise error_at(path, number, f"expected, under a turn, some of {', '.join(_VOTED)}")
            blocks[-1][2].update(_VOTED[word] for word in words)
    return sorted(blocks, key=lambda block: block[0])
