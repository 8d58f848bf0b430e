"""CREMA-D, with the votes of the raters who heard only the voice."""

import csv
import logging
import os
from pathlib import Path

from erc_jax.data.conversation import Clip, Conversation, Turn, winner
from erc_jax.data.corpora import sources
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.files import error_at, read_lines
from erc_jax.data.splits import deal
from erc_jax.errors import UserError

_log = logging.getLogger(__name__)
_HOME = "CheyneyComputerScience/CREMA-D"
_VOTES = "processedResults/tabulatedVotes.csv"
_LABELS = {"ANG": "anger", "DIS": "disgust", "FEA": "fear", "HAP": "happy", "NEU": "neutral", "SAD": "sad"}
_COPIES = {"AudioWAV": ".wav", "AudioOpus": ".opus"}
# These recordings were each published under two names, which must share a split.
_TWINS = {
    "1006_TIE_NEU_XX": "1006_TIE_HAP_XX",
    "1013_WSI_SAD_XX": "1013_WSI_DIS_XX",
    "1017_IWW_FEA_XX": "1017_IWW_ANG_XX",
}
_OLD_NAMES = {"1040_ITH_SAD_XX": "1040_ITH_SAD_X"}  # In copies from before October 2022.


class CremaD(ConversationBuilder):
    """Acted sentences, each rated by about nine listeners (Cao et al., IEEE TAC 2014)."""

    SOURCES = (
        sources.Source(
            f"crema-d/{_VOTES}",
            f"https://raw.githubusercontent.com/{_HOME}/1658cd342dff90010aa843eaeebd53610a08b1dc/{_VOTES}",
            "774d9d759cb5caf2542758a39eca8c0f1d2777f9987ff5d5adf8066d192f377b",
        ),
    )
    SELECT = "accuracy+uar"

    @classmethod
    def find_audio(cls, names: list[str]) -> dict[str, str]:
        """The first copy that has every clip. Copies are never mixed."""
        lacks = []
        for folder, suffix in _COPIES.items():
            if root := sources.find(f"crema-d/{folder}"):
                have = {Path(file).stem for file in os.listdir(root) if file.endswith(suffix)}
                stems = {name: name if name in have else _OLD_NAMES.get(name, name) for name in names}
                if not (missing := sorted(set(stems.values()) - have)):
                    _log.info("CREMA-D's clips are read from %s.", root)
                    return {name: str(root / (stem + suffix)) for name, stem in stems.items()}
                lacks.append(f"{root} lacks {len(missing)} clips, such as {missing[0]}")
        raise UserError(
            f"{lacks[0] if lacks else 'the audio of CREMA-D is missing'}; clone https://github.com/{_HOME} with Git "
            f"LFS, then put its AudioWAV at {sources.place('crema-d/AudioWAV')}"
        )

    def parse(self) -> Splits:
        [path] = self.files.values()
        clips = _read_clips(path, self.task.startswith("acted"))
        if self.task.endswith("by_actor"):
            actors = deal({turn.speaker for turn in clips.values()}, 0.7, 0.15)
            place = {name: actors[turn.speaker] for name, turn in clips.items()}
        else:
            ties = {name for name, turn in clips.items() if turn.tied}
            place = deal(clips.keys() - ties, 0.7, 0.15) | deal(ties, 0.5, 0.25)
            place |= {twin: place[other] for twin, other in _TWINS.items() if {twin, other} <= place.keys()}
        return {
            split: [Conversation(name, (turn,)) for name, turn in clips.items() if place[name] == split]
            for split in ("train", "dev", "test")
        }


def _read_clips(path: Path, acted: bool) -> dict[str, Turn]:
    clips = {}
    for line, row in enumerate(csv.DictReader(read_lines(path)), 2):
        try:
            if row[""].startswith("1"):  # Rows 2xxxxx and 3xxxxx are of raters who saw the face.
                votes = {label: int(row[code[0]]) for code, label in _LABELS.items() if int(row[code[0]])}
                actor, _, emotion, _ = (name := row["fileName"]).split("_")
                label = _LABELS[emotion] if acted else winner(votes)
                clips[name] = Turn(actor, label=label, audio=Clip(name), votes=None if acted else votes)
        except KeyError, TypeError, ValueError:
            raise error_at(path, line, "expected a row of CREMA-D's tabulatedVotes.csv, as published") from None
    return clips
