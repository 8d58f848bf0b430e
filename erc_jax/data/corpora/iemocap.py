"""IEMOCAP's six-class benchmark, from CoMPM's text files or from the official release."""

import re
from pathlib import Path

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.corpora import sources
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.corpora.compm_format import read_compm
from erc_jax.data.files import error_at, read_lines
from erc_jax.errors import UserError

_LABELS = {"ang": "angry", "exc": "excited", "fru": "frustrated", "hap": "happy", "neu": "neutral", "sad": "sad"}
_COMPM = {split: f"iemocap/compm/iemocap_{split}.txt" for split in ("train", "dev", "test")}
# The release has no dev set. These are the dialogues that CoMPM sets aside.
_DEV = {
    *("Ses01M_impro01", "Ses01M_script03_1", "Ses02F_impro02", "Ses02F_impro07"),
    *("Ses02M_script01_2", "Ses03F_impro01", "Ses03M_impro02", "Ses03M_impro08a"),
    *("Ses03M_script02_2", "Ses03M_script03_2", "Ses04F_impro07", "Ses04F_script02_1"),
}
_RATING = re.compile(r"\[[^]]*\]\s+(?P<turn>\S+_[FM]\d+)\s+(?P<label>[a-z]{3})\s")
_SPEECH = re.compile(r"(?P<turn>\S+_(?P<speaker>[FM])\d+) \[[^]]*\]:(?P<text>.*)")


class Iemocap(ConversationBuilder):
    """Acted dialogues of two speakers, tested on the fifth pair of actors (Busso et al., 2008)."""

    @classmethod
    def locate(cls) -> dict[str, Path]:
        # CoMPM's files come first: they hold the whole benchmark, which filtering the release does not give.
        if sources.find(_COMPM["train"]):
            return {name: require(name) for name in _COMPM.values()}
        return release_files("EmoEvaluation", "transcriptions")

    def parse(self) -> Splits:
        if _COMPM["train"] in self.files:
            return {split: read_compm(self.files[name], _LABELS) for split, name in _COMPM.items()}
        splits: Splits = {"train": [], "dev": [], "test": []}
        for name, ratings in self.files.items():
            if "/EmoEvaluation/" in name:
                dialogue = _read_dialogue(ratings, self.files[name.replace("EmoEvaluation", "transcriptions")])
                split = "test" if "/Session5/" in name else "dev" if dialogue.id in _DEV else "train"
                if dialogue.turns:
                    splits[split].append(dialogue)
        return splits


def release_files(*kinds: str) -> dict[str, Path]:
    """Each dialogue's file in those folders of the official release."""
    files: dict[str, Path] = {}
    for session in range(1, 6):
        folder = f"iemocap/Session{session}/dialog"
        ratings = require(f"{folder}/EmoEvaluation")
        dialogues = sorted(path.name for path in ratings.glob("Ses*.txt"))
        if not dialogues:
            raise UserError(f"{ratings}: no Ses*.txt files; unpack the whole IEMOCAP release again")
        files |= {name: require(name) for name in (f"{folder}/{kind}/{name}" for name in dialogues for kind in kinds)}
    return files


def read_rating(path: Path, number: int, line: str) -> tuple[str, str]:
    """The turn's name and its three-letter emotion, from the first line of its block."""
    if not (rating := _RATING.match(line)):
        raise error_at(path, number, "expected [start - end], a turn's name and a three-letter emotion")
    return rating["turn"], rating["label"]


def require(name: str) -> Path:
    if path := sources.find(name):
        return path
    raise UserError(
        f"{name} is missing; IEMOCAP is licensed, so ask for it at https://sail.usc.edu/iemocap/, then put Session1 "
        f"to Session5, or CoMPM's compm/iemocap_{{train,dev,test}}.txt, in {sources.place('iemocap')}"
    )


def _read_dialogue(ratings: Path, transcription: Path) -> Conversation:
    """Returns the turns of the six classes in the transcription's order, as the benchmark has them."""
    labels = {}
    for number, line in enumerate(read_lines(ratings), 1):
        if line.startswith("["):
            turn, label = read_rating(ratings, number, line)
            if label in _LABELS:
                labels[turn] = _LABELS[label]
    turns = [
        Turn(speech["speaker"], speech["text"].strip(), labels.pop(speech["turn"]))
        for speech in map(_SPEECH.match, read_lines(transcription))
        if speech and speech["turn"] in labels
    ]
    if labels:
        raise UserError(f"{transcription}: no line for the rated turn {min(labels)}; unpack the release again")
    return Conversation(ratings.stem, tuple(turns))
