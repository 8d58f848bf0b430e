import jax
import numpy as np
import pytest

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.encoders.words import TextCnn, WordMean
from erc_jax.inference.encoding import TurnEncoder
from erc_jax.settings import TextSettings
from erc_jax.views.text import TextView
from erc_jax.views.turns import Task, TurnTable
from tests import tiny

TEXTS = ["The parcel is late, and it was AWFUL", "", "okay", "zebra great today"]
TABLE = TurnTable([Conversation("", tuple(Turn("a", text) for text in TEXTS))], Task())


def opened(path, kind):
    settings = TextSettings(kind=kind, name=str(path), view="turns")
    import_encoder(settings, path.parent / "stored")
    return settings, StoredEncoder(path.parent / "stored")


def vectors_of(text, path):
    known = {line.split()[0]: np.array(line.split()[1:], float) for line in path.read_text().splitlines()}
    return [known.get(word, np.zeros(6)) for word in text.lower().replace(",", " ,").split()]


def test_the_cnn_is_a_plain_convolution_of_each_turn(tmp_path):
    tiny.word_vectors(path := tmp_path / "glove.txt")
    settings, stored = opened(path, "cnn")
    module = TextCnn(stored.embeddings, 0.5)
    params = module.init(jax.random.key(0), TextView(TABLE, stored.tokenizer, settings).lay([[0]], 1))["params"]
    params = jax.tree.map(lambda x: np.asarray(x) + 0.05, params) | stored.weights()
    for text, found in zip(TEXTS, TurnEncoder(module, params, stored.tokenizer, settings)(TABLE), strict=True):
        words = [np.zeros(6), *vectors_of(text, path)]
        x, pooled = np.array(words + [np.zeros(6)] * 4), []
        for size in (3, 4, 5):
            kernel = params[f"filters_{size}"]["kernel"].reshape(6, size, 50) / size**0.5
            windows = [np.einsum("tw,wtf->f", x[i : i + size], kernel) for i in range(len(words))]
            pooled.append(np.max(windows, 0) + params[f"bias_{size}"])
        hidden = np.maximum(np.concatenate(pooled), 0) @ params["dense"]["kernel"] + params["dense"]["bias"]
        np.testing.assert_allclose(found, np.maximum(hidden, 0), atol=1e-4)


@pytest.mark.parametrize("header", [False, True])
def test_the_mean_leaves_out_unknown_words(tmp_path, header):
    tiny.word_vectors(path := tmp_path / "numberbatch.txt", header)
    settings, stored = opened(path, "word_mean")
    found = TurnEncoder(WordMean(stored.embeddings), stored.weights(), stored.tokenizer, settings)(TABLE)
    expected = [np.mean([x for x in vectors_of(text, path) if x.any()] or [np.zeros(6)], 0) for text in TEXTS]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_published_oddities(write):
    _, stored = opened(write("v.txt", "/c/en/cat 1 2\r\n/c/fr/chat 3 4\r\n\r\n. . . 5 6 \r\n"), "cnn")
    assert stored.weights()["word_embeddings"].tolist() == [[0, 0], [1, 2], [5, 6]]
    assert stored.tokenizer.encode(["Cat chat"])[0].tolist() == [1, 0]


@pytest.mark.parametrize("content", ["a 1 2\nb 1\n", "a 1 2\nb 1 x\n", "a 1 2\nb 1 nan\n"])
def test_a_bad_line_is_named(write, refusal, content):
    assert "v.txt, line 2: expected a word and 2 numbers" in refusal(opened, write("v.txt", content), "cnn")
