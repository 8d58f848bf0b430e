"""No context model."""

from erc_jax.context.base import Context, Mixed, Reach, Vectors, concatenated
from erc_jax.views.turns import Turns


class NoContext(Context):
    """Each turn's vectors, end to end."""

    @property
    def reach(self) -> Reach:
        return "turn"

    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        return Mixed(concatenated(vectors), carry=(lambda stand_ins: stand_ins) if len(vectors) == 1 else None)
