"""DailyDialog, from its authors' archives. Its spaced punctuation is kept, as in published results."""

import zipfile
from pathlib import Path

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.corpora.sources import ZIP_ERRORS, Source
from erc_jax.data.files import decode_lines, error_at
from erc_jax.errors import UserError

_URL = "http://yanran.li/files/ijcnlp_dailydialog.zip"
_SHA256 = {
    "train": "d3570db7b7f93b16cd643184f8961c36aca79fc23863893446db509391a74f57",
    "validation": "f068cf7526a56ab5f26e99b74ce9edbc2766f7b060a3c6cef035920b0dd28153",
    "test": "5f9526a5ce4b8af4ca237aa3ff38cbf03becbc596c70b0974d7f5f9af2ea0615",
}
_EMOTIONS = dict(
    zip("0123456", ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise"), strict=True)
)


class DailyDialog(ConversationBuilder):
    """Everyday dialogues of two speakers, with six emotions or none (Li et al., IJCNLP 2017)."""

    SOURCES = tuple(
        Source(f"dailydialog/{part}.zip", _URL, sha256, member=f"ijcnlp_dailydialog/{part}.zip")
        for part, sha256 in _SHA256.items()
    )
    SELECT = "micro_f1"
    UNSCORED_LABEL = "neutral"

    def parse(self) -> Splits:
        train, dev, test = (_read_archive(path) for path in self.files.values())
        return {"train": train, "dev": dev, "test": test}


def parse_dialogue(utterances: str, emotions: str, path: Path, line: int) -> Conversation:
    """Returns the dialogue on a line, named by its position from 0. No speakers are given, so two alternate."""
    texts = utterances.strip().removesuffix("__eou__").split("__eou__")
    numbers = emotions.split()
    if len(texts) != len(numbers):
        cause = f"{len(texts)} utterances but {len(numbers)} emotions; replace the file with the current release"
        raise error_at(path, line, cause)
    if unknown := set(numbers) - set(_EMOTIONS):
        raise error_at(path, line, f"unknown emotion {min(unknown)!r}; expected 0 to 6")
    turns = (Turn("AB"[i % 2], text.strip(), _EMOTIONS[numbers[i]]) for i, text in enumerate(texts))
    return Conversation(str(line - 1), tuple(turns))


def _read_archive(path: Path) -> list[Conversation]:
    part = path.stem
    try:
        with zipfile.ZipFile(path) as archive:
            texts = decode_lines(archive.read(f"{part}/dialogues_{part}.txt"), path)
            emotions = decode_lines(archive.read(f"{part}/dialogues_emotion_{part}.txt"), path)
    except ZIP_ERRORS as error:
        raise UserError(f"{path}: not DailyDialog's archive ({error}); replace it with the one in {_URL}") from None
    if len(texts) != len(emotions):
        raise UserError(f"{path}: {len(texts)} dialogues but {len(emotions)} lines of emotions")
    return [parse_dialogue(*pair, path, line) for line, pair in enumerate(zip(texts, emotions, strict=True), 1)]
