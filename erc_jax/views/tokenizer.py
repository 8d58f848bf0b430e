"""Text to token ids."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
import tokenizers

# Each encoding is a large Rust object, so only this many are alive at once.
_TEXTS_AT_ONCE = 4096


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """A tokenizer, with the ids that open and close a text. A model that has no opening id is read at the closing."""

    backend: tokenizers.Tokenizer
    opening: tuple[int, ...]
    closing: tuple[int, ...]
    mask: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        # A `</s>` that somebody typed is four characters, not the end of a turn.
        self.backend.encode_special_tokens = True

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns all the ids end to end, and the `len(texts) + 1` bounds between texts."""
        ids, lengths = [np.zeros(0, np.int32)], [0]
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            encoded = self.backend.encode_batch_fast(texts[start : start + _TEXTS_AT_ONCE], add_special_tokens=False)
            ids.append(np.fromiter(itertools.chain.from_iterable(text.ids for text in encoded), np.int32))
            lengths.extend(map(len, encoded))
        return np.concatenate(ids), np.cumsum(lengths)
