"""Accuracy where a speaker's emotion changes, and where it stays."""

from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.run import Run

_SAME, _SHIFT, _FIRST = "No shift", "Shift", "Speaker’s first"


def emotion_shifts(run: Run) -> Panel | None:
    correct: dict[str, list[bool]] = {_SAME: [], _SHIFT: [], _FIRST: []}
    for turns in run.conversations:
        previous: dict[str, str] = {}
        for turn in turns:
            label, speaker = turn.get("label"), turn["speaker"]
            if label is None:
                continue
            group = _FIRST if speaker not in previous else _SAME if previous[speaker] == label else _SHIFT
            correct[group].append(turn["emotion"] == label)
            previous[speaker] = label
    if not correct[_SAME] and not correct[_SHIFT]:
        return None
    rows = [(group, len(hits), sum(hits) / len(hits) if hits else None) for group, hits in correct.items()]
    return Panel("shifts", "Emotion shifts", fill("shifts.html", rows=rows), half=True)
