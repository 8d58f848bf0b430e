"""A labelled conversation for a person to read at a terminal."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import Any


def show_example(conversations: Sequence[Sequence[Mapping[str, Any]]], workdir: str, file: str) -> str:
    """The predictions as a table, and then the commands to try next."""
    lines = ["", "A conversation that the model was not trained on:", ""]
    for turn in (turn for each in conversations for turn in each):
        verdict = f"{turn['emotion']:<9} {turn['confidence']:>4.0%}" if turn.get("emotion") else ""
        said = "".join(letter if letter.isprintable() else " " for letter in f"{turn['speaker']:>9}: {turn['text']}")
        lines.append(f"  {verdict}  {said}")
    program, folder = f"{shlex.quote(sys.executable)} -m erc_jax.main", shlex.quote(f"--workdir={workdir}")
    return "\n".join(
        [
            *lines,
            "",
            "Try next:",
            "",
            "  # Label a table with the columns conversation,speaker,text",
            f"  {program} --mode=predict {folder} {shlex.quote(f'--input={file}')}",
            "  # See where the model is right and wrong",
            f"  {program} --mode=report {folder}",
            "  # Train on your own table, which also has a label column",
            f"  {program} --config=custom --config.data.train=mine.csv --workdir=runs/mine",
        ]
    )
