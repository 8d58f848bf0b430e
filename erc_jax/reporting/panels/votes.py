"""Predicted shares beside the raters' votes, with each clip playable."""

import base64
import dataclasses
import io
from typing import Any

import soundfile

from erc_jax.data import audio
from erc_jax.data.conversation import Clip
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.palette import swatches
from erc_jax.reporting.run import Prediction, Run
from erc_jax.reporting.selection import evenly_spaced

MAX_TURNS = 12
MAX_SECONDS = 10
_MAX_LABELS = 8


def voted_and_predicted(run: Run) -> Panel | None:
    if not run.voted:
        return None
    ranked = sorted(run.voted, key=lambda turn: turn.get("ambiguity", 1 - turn["confidence"]))
    cards = [_card(turn, run.labels) for turn in evenly_spaced(ranked, MAX_TURNS)]
    body = fill("votes.html", cards=cards, total=len(ranked), seconds=MAX_SECONDS, swatches=swatches(run.classes))
    return Panel("votes", "Predicted beside voted", body)


def _card(turn: Prediction, labels: tuple[str, ...]) -> dict[str, Any]:
    total = sum(turn["votes"].values())
    rows = [(x, turn["votes"].get(x, 0), turn["votes"].get(x, 0) / total, turn["probabilities"][x]) for x in labels]
    largest = sorted(rows, key=lambda row: -max(row[2:]))[:_MAX_LABELS]
    sound = _mp3(turn["clip"]) if turn.get("clip") else ""
    return {"turn": turn, "rows": [row for row in rows if row in largest], "sound": sound}


def _mp3(clip: Clip) -> str:
    """The clip's opening in Base64, in the one compressed format that every browser plays."""
    start, end = audio.span(clip)
    samples, file = audio.read(dataclasses.replace(clip, end=min(end, start + MAX_SECONDS))), io.BytesIO()
    soundfile.write(file, samples.clip(-1, 1), audio.RATE, format="MP3")
    return base64.b64encode(file.getvalue()).decode()
