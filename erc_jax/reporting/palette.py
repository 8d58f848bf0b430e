"""A colour and a short code for each label. The code is always shown, so colour never carries a fact alone."""

import dataclasses
import itertools
from collections.abc import Sequence

# Okabe and Ito's colour-blind-safe set, as (background, text).
_COLOURS = (
    ("#d55e00", "#000"),
    ("#009e73", "#000"),
    ("#cc79a7", "#000"),
    ("#f0e442", "#000"),
    ("#0072b2", "#fff"),
    ("#56b4e9", "#000"),
    ("#e69f00", "#000"),
    ("#222222", "#fff"),
)
_NEUTRAL = ("#dde1e6", "#000")
_CODE_CHARACTERS = 3


@dataclasses.dataclass(frozen=True)
class Swatch:
    code: str
    css: str
    colour: str


def swatches(labels: Sequence[str]) -> dict[str, Swatch]:
    """Codes are distinct. Colours repeat after eight labels, and `neutral` is grey."""
    colours = itertools.cycle(_COLOURS)
    taken: set[str] = set()
    result = {}
    for label in labels:
        code = _code(label, taken)
        taken.add(code)
        background, text = _NEUTRAL if label.lower() == "neutral" else next(colours)
        result[label] = Swatch(code, f"background:{background};color:{text}", background)
    return result


def _code(label: str, taken: set[str]) -> str:
    """The label's start, with a later letter in last place if that is taken, or failing that a number."""
    stem = label[: _CODE_CHARACTERS - 1]
    by_letter = (stem + letter for letter in label[_CODE_CHARACTERS - 1 :] or [""])
    by_number = (f"{label[:1]}{number}" for number in itertools.count(len(taken)))
    return next(code for code in itertools.chain(by_letter, by_number) if code not in taken)
