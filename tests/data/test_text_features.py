import numpy as np
import pytest

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.text_features import TextFeatures

CHAT = [Conversation("", (Turn("a", "so  late", line=2), Turn("b", "sorry", line=3)))]


def test_vectors_are_found_by_text(tmp_path):
    np.savez(tmp_path / "own.npz", text=["sorry", "unused", "so late"], xWant=np.eye(3))
    [found] = TextFeatures(tmp_path / "own.npz").add_to(CHAT)
    assert [turn.features["xWant"].tolist() for turn in found.turns] == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"text": ["so late"], "x": [[1]]}, "no row for the text 'sorry', at line 3"),
        ({"x": [[1]]}, "no array `text`"),
        ({"text": ["a", "b"], "x": [[1]]}, "in 2 rows"),
        ({"text": ["a", "b"], "x": [[1], [np.nan]]}, "row 1 of 'x'"),
        ({"text": np.array([{}], object)}, "plain arrays"),
    ],
)
def test_bad_files(arrays, cause, tmp_path, refusal):
    np.savez(path := tmp_path / "own.npz", **arrays)
    message = refusal(lambda: TextFeatures(path).add_to(CHAT))
    assert str(path) in message
    assert cause in message
