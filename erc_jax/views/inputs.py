"""The tokens that each view of text reads for a turn.

one_pass      `<s> text </s>`, seeing the turns before it within a window
turns         `<s> text </s>`, alone
history       `<s>` and the last tokens of `<s1> text <s2> text ...` up to this turn (CoM's input)
tail          `<s>` and the last tokens of this turn (the input of CoMPM's memory)
spcl          `<s>`, 9 turns as `Name:text</s>`, `For utterance:`, this turn again, `Name feels <mask></s>`
emotion_flow  `<s>`, 4 turns as `Name says:, text</s>`, `Now Name feels <mask></s>`
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erc_jax.errors import UserError
from erc_jax.settings import TextSettings
from erc_jax.views.tokenizer import Tokenizer
from erc_jax.views.turns import SPCL_TURNS, TurnTable

# The turns shown, how one is written, what comes before the turn is repeated if it is, and the question.
_PROMPTS = {
    "spcl": (SPCL_TURNS, "{}:{}", "For utterance:", "{} feels"),
    "emotion_flow": (4, "{} says:, {}", None, "Now {} feels"),
}


class Inputs(NamedTuple):
    """A turn is `ids[begin:end]`, in pieces that each have an opening and a closing."""

    ids: np.ndarray
    begin: np.ndarray
    end: np.ndarray
    opening: tuple[int, ...]
    closing: tuple[int, ...]
    read: int  # The token that holds a piece's vector, counted from its end if negative.
    cut: np.ndarray | None  # Tokens dropped from each turn's front, in views that cut turns and do not split them.


def view_inputs(table: TurnTable, texts: Sequence[str], tokenizer: Tokenizer, settings: TextSettings) -> Inputs:
    opening, closing = tokenizer.opening, tokenizer.closing
    if settings.view in _PROMPTS:
        return _prompts(table, texts, tokenizer, settings)
    opens, read = table.bounds[table.conversation], 0 if opening else -1
    if settings.view == "history":
        # Tokenising turn by turn gives the ids of the joined text, without its quadratic cost.
        spaces = np.where(np.arange(len(table)) == opens, "", " ")
        texts = [f"{a}<s{b + 1}> {c.strip()}".rstrip() for a, b, c in zip(spaces, table.speaker, texts, strict=True)]
    ids, bounds = tokenizer.encode(texts)
    begin, end = bounds[opens] if settings.view == "history" else bounds[:-1], bounds[1:]
    if settings.view in ("one_pass", "turns"):
        return Inputs(ids, begin, end, opening, closing, read, None)
    closing = () if opening else closing
    cut = np.maximum(end - begin - (settings.piece_tokens - len(opening) - len(closing)), 0)
    return Inputs(ids, begin + cut, end, opening, closing, read, cut)


def _prompts(table: TurnTable, texts: Sequence[str], tokenizer: Tokenizer, settings: TextSettings) -> Inputs:
    if not tokenizer.mask:
        raise UserError(f"the {settings.view} view reads a mask token, and {settings.name} has none")
    shown, line, again, question = _PROMPTS[settings.view]
    names, closing = [turn.speaker for turn in table.turns], (*tokenizer.mask, *tokenizer.closing)
    said, starts = tokenizer.encode([line.format(*pair) for pair in zip(names, texts, strict=True)])
    said = np.insert(said, starts[1:], tokenizer.closing)
    starts += np.arange(len(starts))
    asked, asks = tokenizer.encode([question.format(name) for name in names])
    bridge, _ = tokenizer.encode([again or ""])
    room = settings.piece_tokens - len(tokenizer.opening) - len(closing)
    first = np.maximum(table.until - shown + 1, table.bounds[table.conversation])
    inputs, cut = [np.zeros(0, np.int32)], np.zeros(len(table), int)
    for t in range(len(table)):
        parts = [said[starts[first[t]] : starts[table.until[t] + 1]]]
        parts += [bridge, said[starts[t] : starts[t + 1]]] if again else []
        parts.append(asked[asks[t] : asks[t + 1]])
        inputs.append(np.concatenate([part[-room:] for part in parts])[-room:])
        cut[t] = sum(map(len, parts)) - len(inputs[-1])
    bounds = np.cumsum(list(map(len, inputs)))
    return Inputs(np.concatenate(inputs), bounds[:-1], bounds[1:], tokenizer.opening, closing, -len(closing), cut)
