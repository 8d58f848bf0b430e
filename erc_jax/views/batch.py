"""What a model is given in training."""

from typing import NamedTuple

from jaxtyping import Array, Float, Int

from erc_jax.views.speech import SpeechRows
from erc_jax.views.text import TextRows
from erc_jax.views.turns import Turns


class Batch(NamedTuple):
    """Rows for the encoders that are trained and vectors from the others, by name, and the turns they belong to."""

    rows: dict[str, TextRows | SpeechRows]  # Here `turn` counts the cells of the grid of `turns`, lane by lane.
    vectors: dict[str, Float[Array, "lanes steps *time width"]]
    turns: Turns
    edited: TextRows | None = None  # The main encoder's rows again, for an objective that edits the text.
    first: Int[Array, "lanes steps"] | None = None  # If a turn may be drawn twice, the cell that its pieces name.
