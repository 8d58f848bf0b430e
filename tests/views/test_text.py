import hypothesis
import numpy as np
import pytest
import tokenizers
from hypothesis import strategies as st

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.settings import TextSettings
from erc_jax.views.packing import ladder, pack
from erc_jax.views.text import TextView
from erc_jax.views.tokenizer import Tokenizer
from erc_jax.views.turns import Task, TurnTable
from tests import tiny

quick = hypothesis.settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.fixture(scope="module")
def tokenizer(encoder):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE.from_file(f"{encoder}/vocab.json", f"{encoder}/merges.txt"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.add_special_tokens(["<s>", "</s>", "<mask>"])
    return Tokenizer(backend, (0,), (2,), (4,))


def laid_out(made, tokenizer, **settings):
    """The view, and each turn's pieces as they lie in the rows."""
    table = TurnTable(made, Task())
    view = TextView(table, tokenizer, TextSettings(**tiny.VIEW | settings))
    rows, pieces = view.arrange([table.whole(i) for i in range(len(made))]), {}
    laid = view.lay(rows, len(rows))
    for r, row in enumerate(rows):
        for slot, piece in enumerate(row):
            pieces[piece] = laid.turn[r, slot], laid.tokens[r, laid.slots[r] == slot].tolist()
    return view, [[ids for _, (of, ids) in sorted(pieces.items()) if of == turn] for turn in range(len(table))]


@quick
@hypothesis.given(st.lists(st.lists(st.text(max_size=60) | st.just("</s>"), min_size=1, max_size=12), min_size=1))
def test_every_turn_is_read_whole(tokenizer, texts):
    made = [Conversation("", tuple(Turn("a", text) for text in each)) for each in texts]
    _, turns = laid_out(made, tokenizer)
    for text, pieces in zip([text for each in texts for text in each], turns, strict=True):
        assert all(piece[0] == 0 and piece[-1] == 2 and len(piece) <= 16 for piece in pieces)
        inside = [token for piece in pieces for token in piece[1:-1]]
        assert inside == tokenizer.backend.encode(text).ids
        assert not {0, 2} & set(inside)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("spcl", "<s>A:1</s>B:2</s>A:3</s>B:4</s>A:5</s>For utterance:A:5</s>A feels<mask></s>"),
        ("emotion_flow", "<s>B says:, 2</s>A says:, 3</s>B says:, 4</s>A says:, 5</s>Now A feels<mask></s>"),
    ],
)
def test_prompts_are_read_at_their_mask(view, expected, tokenizer):
    made = [*tiny.conversations(1, 0), Conversation("", tuple(Turn("BA"[i % 2], str(i)) for i in range(1, 7)))]
    own, turns = laid_out(made, tokenizer, view=view, piece_tokens=128, row_tokens=128)
    assert "".join(map(tokenizer.backend.id_to_token, turns[-2][0])).replace("Ġ", " ") == expected
    laid = own.lay([[0, 1]], 1)
    assert laid.tokens[0, laid.read[0, :2]].tolist() == [4, 4]
    assert laid_out(made, tokenizer, view=view)[1][-2] == [[0, *turns[-2][0][-15:]]]


def test_history_is_the_end_of_the_joined_text(tokenizer):
    made = tiny.conversations(6, 0, most_turns=9)
    view, turns = laid_out(made, tokenizer, view="history", piece_tokens=48)
    expected, cut = [], []
    for each in made:
        numbers, said = {}, []
        for turn in each.turns:
            said.append(f"<s{numbers.setdefault(turn.speaker, len(numbers) + 1)}> {turn.text}")
            ids = tokenizer.backend.encode(" ".join(said)).ids
            expected.append([[0, *ids[-47:]]])
            cut.append(max(len(ids) - 47, 0))
    assert turns == expected
    assert view.tokens_cut.tolist() == cut
    assert max(cut) > 0


def test_tail_is_the_end_of_the_turn(tokenizer):
    made = tiny.conversations(4, 0, most_words=30)
    expected = [[[0, *tokenizer.backend.encode(turn.text).ids[-15:]]] for each in made for turn in each.turns]
    assert laid_out(made, tokenizer, view="tail")[1] == expected


@quick
@hypothesis.given(st.lists(st.tuples(st.integers(1, 70), st.integers(1, 4)), min_size=1, max_size=300))
def test_packing_places_each_item_once_and_overfills_no_bin(sizes):
    sizes = np.array(sizes)
    bins = pack(sizes, (64, 7))
    assert sorted(item for items in bins for item in items) == list(range(len(sizes)))
    assert all(len(items) == 1 or (sizes[items].sum(0) <= (64, 7)).all() for items in bins)


def test_ladder():
    assert [ladder(size) for size in range(1, 14)] == [1, 2, 3, 4, 6, 6, 8, 8, 12, 12, 12, 12, 16]
