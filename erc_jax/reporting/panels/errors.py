"""The wrong predictions that the model was surest of, with the turns around them."""

import heapq

from erc_jax.reporting.formats import finite
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.palette import swatches
from erc_jax.reporting.run import Prediction, Run

MAX_ERRORS = 12
CONTEXT_TURNS = 3


def confident_errors(run: Run) -> Panel | None:
    errors = [
        (turns, index)
        for turns in run.conversations
        for index, turn in enumerate(turns)
        if turn.get("label") not in (None, turn.get("emotion"))
    ]
    if not errors:
        return None
    surest = heapq.nlargest(MAX_ERRORS, errors, key=lambda error: _confidence(error[0][error[1]]))
    later = 1 if run.reads_later_turns else 0
    cards = [(turns[index], turns[max(0, index - CONTEXT_TURNS) : index + 1 + later]) for turns, index in surest]
    body = fill(
        "errors.html", cards=cards, total=len(errors), before=CONTEXT_TURNS, later=later, swatches=swatches(run.classes)
    )
    return Panel("errors", "Most confident errors", body)


def _confidence(turn: Prediction) -> float:
    return turn["confidence"] if finite(turn["confidence"]) else 0.0
