import collections
import random
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

from erc_jax.objectives.cled import Cled
from erc_jax.views.edits import Edit

needs_wordnet = pytest.mark.skipif(not Path(Cled.wordnet).is_dir(), reason="install Debian's wordnet-base")
CAR = {"auto", "automobile", "machine", "motorcar", "railcar", "gondola", "railway car", "railroad car", "cable car"}
CAR |= {"elevator car"}


def edited(kind, text, seed=0, wordnet=Cled.wordnet):
    return Edit(kind, 0.2, wordnet)(text, random.Random(seed))


@hypothesis.settings(derandomize=True, max_examples=60, deadline=None, database=None)
@hypothesis.given(st.text("ab ", max_size=40), st.integers(0, 99))
def test_swapping_keeps_the_words_and_deleting_their_order(text, seed):
    assert collections.Counter(edited("swap", text, seed).split()) == collections.Counter(text.split())
    left, words = edited("delete", text, seed).split(), iter(text.split())
    assert all(word in words for word in left)
    assert bool(left) == bool(text.split())


def test_about_a_fifth_of_the_words_are_touched():
    words = list(map(str, range(1000)))
    assert 760 < len(edited("delete", " ".join(words)).split()) < 840
    assert 280 < sum(a != b for a, b in zip(words, edited("swap", " ".join(words)).split(), strict=True)) <= 400


@needs_wordnet
@pytest.mark.parametrize("seed", range(5))
def test_synonyms_come_from_wordnet(seed):
    assert edited("replace", "It is the car!", seed) in {f"It is the {word}!" for word in CAR}
    assert edited("insert", "car", seed) in {form.format(word) for word in CAR for form in ("car {}", "{} car")}
    assert edited("insert", "qzx ...", seed) == "qzx ..."


def test_without_wordnet_it_says_where_to_get_it(tmp_path, refusal):
    assert "wordnet-base" in refusal(edited, "replace", "car", wordnet=str(tmp_path))
