"""Words' valence, arousal and dominance, each from 0 to 1."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from erc_jax.data.conversation import AXES
from erc_jax.data.files import error_at, read_lines
from erc_jax.data.tables import delimited
from erc_jax.data.tables.columns import keyword
from erc_jax.errors import UserError

Point = tuple[float, float, float]
# From version 1 of the NRC VAD Lexicon, by Saif M. Mohammad, National Research Council Canada (ACL 2018).
BUILT_IN: dict[str, Point] = {
    "anger": (0.167, 0.865, 0.657),
    "angry": (0.122, 0.830, 0.604),
    "anticipation": (0.698, 0.539, 0.711),
    "disgust": (0.052, 0.775, 0.317),
    "excited": (0.908, 0.931, 0.709),
    "fear": (0.073, 0.840, 0.293),
    "frustrated": (0.080, 0.651, 0.255),
    "frustration": (0.060, 0.730, 0.280),
    "guilt": (0.208, 0.567, 0.206),
    "happiness": (0.960, 0.732, 0.850),
    "happy": (1.000, 0.735, 0.772),
    "joy": (0.980, 0.824, 0.794),
    "joyful": (0.990, 0.740, 0.667),
    "love": (1.000, 0.519, 0.673),
    "mad": (0.219, 0.873, 0.277),
    "neutral": (0.469, 0.184, 0.357),
    "optimism": (0.949, 0.565, 0.814),
    "peaceful": (0.867, 0.108, 0.569),
    "pessimism": (0.083, 0.484, 0.264),
    "powerful": (0.865, 0.830, 0.991),
    "sad": (0.225, 0.333, 0.149),
    "sadness": (0.052, 0.288, 0.164),
    "scared": (0.146, 0.828, 0.185),
    "shame": (0.060, 0.670, 0.155),
    "surprise": (0.875, 0.875, 0.562),
    "trust": (0.888, 0.547, 0.741),
}


class Lexicon:
    """A file of terms, each with three numbers, as either version of NRC-VAD. One with a negative is on -1 to 1."""

    def __init__(self, file: str | Path) -> None:
        path, found = Path(file).expanduser(), dict[str, list[float]]()
        lines = read_lines(path)
        first = next((line for line in lines if line.strip()), "")
        names = ("term", *AXES) if not first or re.fullmatch(r"[^\t]+(\t[-\d.,]+){3}\s*", first) else ()
        for _, row in delimited.read_rows(path, lines, "label", ["scores"], names):
            point = [(row.scores or {}).get(axis, math.nan) for axis in AXES]
            if not all(-1 <= x <= 1 for x in point):
                raise error_at(path, row.line, "a term needs a valence, an arousal and a dominance, from -1 or 0 to 1")
            found[keyword(row.text)] = point
        if not found:
            raise UserError(f"{path}: there are no terms")
        self.terms, points = list(found), np.array(list(found.values()))
        self.points = (points + 1) / 2 if points.min() < 0 else points

    def nearest(self, points: Sequence[Sequence[float]], count: int = 3) -> list[list[str]]:
        from scipy.spatial import KDTree

        _, found = KDTree(self.points).query(points, list(range(1, min(count, len(self.terms)) + 1)))
        return [[self.terms[i] for i in row] for row in found]


def coordinates_of(labels: Sequence[str], given: Mapping[str, Point], lexicon: str) -> dict[str, Point]:
    """Each label's from the config, or else the user's lexicon, or else those built in."""
    own = {keyword(label): point for label, point in given.items()}
    if unused := sorted(own.keys() - set(labels)):
        raise UserError(f"data.coordinates names {unused[0]!r}, which is not a label: {', '.join(labels)}")
    known = dict(BUILT_IN)
    if lexicon:
        read = Lexicon(lexicon)
        known |= {term: (v, a, d) for term, (v, a, d) in zip(read.terms, read.points.tolist(), strict=True)}
    known |= own
    if missing := [label for label in labels if label not in known]:
        raise UserError(
            f"there are no coordinates for {', '.join(missing)}; give the NRC-VAD file as data.lexicon, or set "
            f"data.coordinates.{missing[0]}=V,A,D with each from 0 to 1"
        )
    return {label: known[label] for label in labels}
