"""Text files of word vectors: GloVe, word2vec and ConceptNet Numberbatch."""

from pathlib import Path

import numpy as np
import safetensors.numpy
import tokenizers

from erc_jax.data.files import error_at
from erc_jax.errors import UserError
from erc_jax.views.tokenizer import Tokenizer

# Id 0, with a vector of zeros. It stands for unknown words, and opens each turn so that an empty one has a token.
_NOTHING = "<no word>"


def import_word_vectors(path: Path, folder: Path) -> Tokenizer:
    """Writes the file's vectors into `folder`, and returns a tokenizer of its words."""
    vectors: dict[str, np.ndarray] = {}
    width = 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            fields = line.rstrip().replace("\t", " ").split(" ")
            if fields == [""] or (not width and len(fields) == 2 and all(map(str.isdigit, fields))):
                continue  # An empty line, or word2vec's header.
            width = width or len(fields) - 1
            try:
                vector = np.array(fields[-width:], np.float32)
            except ValueError:
                vector = np.array([np.nan], np.float32)
            if not width or len(fields) <= width or not np.isfinite(vector).all():
                raise error_at(path, number, f"expected a word and {width or 'its'} numbers, separated by spaces")
            # Some of GloVe's words contain spaces. Multilingual Numberbatch's are like `/c/en/word`.
            word = " ".join(fields[:-width]).removeprefix("/c/en/")
            if not word.startswith("/c/"):
                vectors.setdefault(word, vector)
    if not vectors:
        raise UserError(f"{path}: there are no word vectors in the file")
    vectors = {_NOTHING: np.zeros(width, np.float32)} | vectors
    safetensors.numpy.save_file({"word_embeddings": np.stack(list(vectors.values()))}, folder / "model.safetensors")

    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(vectors)}, _NOTHING))
    if sum(word != word.lower() for word in vectors) <= len(vectors) // 100:
        backend.normalizer = tokenizers.normalizers.Lowercase()
    backend.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    return Tokenizer(backend, (0,), ())
