"""Random changes of words (Wei and Zou 2019): the augmentations that CLED was compared with."""

import dataclasses
import functools
import io
import random
import string
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from erc_jax.errors import UserError

EDITS = ("delete", "swap", "insert", "replace")


@dataclasses.dataclass(frozen=True)
class Edit:
    """One of `EDITS`, which touches about `rate` of a text's words. The last two read WordNet from a folder."""

    kind: str
    rate: float
    wordnet: str

    def __call__(self, text: str, generator: random.Random) -> str:
        if not (words := text.split()):
            return text
        count = max(1, int(self.rate * len(words)))
        if self.kind == "delete":
            words = [word for word in words if generator.random() >= self.rate] or [generator.choice(words)]
        elif self.kind == "swap":
            for _ in range(count if len(words) > 1 else 0):
                i, j = generator.sample(range(len(words)), 2)
                words[i], words[j] = words[j], words[i]
        else:
            self._use_synonyms(words, count, generator)
        return " ".join(words)

    def _use_synonyms(self, words: list[str], count: int, generator: random.Random) -> None:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        synonyms, bare = _thesaurus(self.wordnet), [word.strip(string.punctuation).lower() for word in words]
        known = [i for i, word in enumerate(bare) if word and synonyms(word)]
        if self.kind == "insert":
            for i in generator.choices(known, k=count) if known else ():
                words.insert(generator.randint(0, len(words)), generator.choice(synonyms(bare[i])))
            return
        known = [i for i in known if bare[i] not in ENGLISH_STOP_WORDS]
        for i in generator.sample(known, min(count, len(known))):
            words[i] = words[i].replace(words[i].strip(string.punctuation), generator.choice(synonyms(bare[i])))


@functools.cache
def _thesaurus(folder: str) -> Callable[[str], list[str]]:
    root = Path(folder).expanduser().resolve()
    if not (root / "index.noun").is_file():
        raise UserError(
            f"{folder} has no WordNet; install Debian's wordnet-base, or name WordNet's dict folder in the "
            "objective's `wordnet`"
        )
    try:
        import nltk
        from nltk.corpus.reader.wordnet import WordNetCorpusReader
    except ImportError:
        raise UserError("synonyms need NLTK: pip install 'erc-jax[wordnet]'") from None

    class Reader(WordNetCorpusReader):
        """Does without the names of WordNet's 45 source files, which Debian omits, and the map to other languages."""

        def open(self, file: str) -> Any:
            return io.StringIO("".join(f"{i} - 0\n" for i in range(45))) if file == "lexnames" else super().open(file)

        def map_wn(self, version: str = "") -> None:
            return None

    nltk.data.path.append(str(root))  # NLTK reads only the folders listed there.
    with warnings.catch_warnings(action="ignore"):
        reader = Reader(str(root), None)

    @functools.cache
    def synonyms(word: str) -> list[str]:
        names = {name.replace("_", " ").lower() for each in reader.synsets(word) for name in each.lemma_names()}
        return sorted(names - {word})

    return synonyms
