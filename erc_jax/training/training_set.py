"""The pass over the training turns from which objectives renew their state."""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

from erc_jax.inference.predictor import Predictor
from erc_jax.views.turns import TurnTable


class TrainingPass:
    """An `objectives.base.TrainingSet`. `together` says that a turn can't be encoded without its conversation."""

    def __init__(
        self, table: TurnTable, predictor: Callable[[], Predictor], together: bool, generator: np.random.Generator
    ) -> None:
        self.table, self._predictor = table, functools.cache(predictor)
        group = table.conversation if together else np.arange(len(table))
        self._lots = generator.permutation(len(table))[group]
        self._done = np.zeros(len(table), bool)
        self._fields: dict[str, np.ndarray] = {}

    def sample(self, per_class: int) -> Bool[np.ndarray, " turns"]:
        table = self.table
        if not per_class:
            return table.has_target
        chosen, order = np.zeros(len(table), bool), np.argsort(self._lots, kind="stable")
        for label in np.unique(table.label[table.has_target]):
            chosen[order[table.label[order] == label][:per_class]] = True
        return chosen

    def encode(self, chosen: Bool[np.ndarray, " turns"], field: str = "vectors") -> Float[np.ndarray, "chosen width"]:
        if (chosen & ~self._done).any():  # Objectives share a pass where they can.
            self._done = chosen
            self._fields = self._predictor().fields(self.table, ("vectors", "sources"), chosen)
        return self._fields[field][chosen[self._done]]
