"""Encoders, a context model and objectives, put together as the settings say."""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from erc_jax.context import CONTEXTS, Context
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.encoders.text import TextEncoder
from erc_jax.encoders.words import TextCnn, WordMean
from erc_jax.errors import UserError
from erc_jax.layers import product_dtype
from erc_jax.objectives import Objective, find_objective
from erc_jax.settings import Settings, TextSettings, part_fields, validate
from erc_jax.views.batch import Batch
from erc_jax.views.turns import Task, Turns

Encoder = TextEncoder | TextCnn | WordMean


class Model(nn.Module):
    """Its parameters are under `encoders_<name>`, `context` and `objectives_<name>`."""

    encoders: Mapping[str, Encoder]
    context: Context
    objectives: Mapping[str, Objective]

    def __call__(self, batch: Batch) -> dict[str, tuple[Array, Array]]:
        """Each objective's sum and weight."""
        vectors, grid = dict(batch.vectors), batch.turns.scored.shape
        for name, rows in batch.rows.items():
            pieces, _ = self.encoders[name](rows)
            cells = rows.turn.ravel()
            sums = jax.ops.segment_sum(pieces.reshape(len(cells), -1), cells, grid[0] * grid[1])
            counts = jax.ops.segment_sum(jnp.ones((len(cells), 1)), cells, len(sums))
            vectors[name] = (sums / jnp.maximum(counts, 1)).reshape(*grid, -1)
        if self.is_initializing() and not self.read_out(vectors, batch.turns).keys() & {"probabilities", "scores"}:
            raise UserError("no objective makes predictions; add a cross_entropy or regression objective")
        mixed = self.context(vectors, batch.turns).vectors
        return {name: objective.loss(mixed, batch.turns) for name, objective in self.objectives.items()}

    def read_out(self, vectors: dict[str, Array], turns: Turns) -> dict[str, Array]:
        """Predictions by field, from the encoders' vectors. Of objectives that give one field, the first wins."""
        mixed = self.context(vectors, turns)
        fields = {} if mixed.attention is None else {"attention": mixed.attention}
        for objective in self.objectives.values():
            fields = objective.read_out(mixed.vectors, turns) | fields
        return fields


def complete(settings: Settings) -> Settings:
    """Checks the keys of the context model and the objectives, and writes out their defaults."""
    if settings.context.kind not in CONTEXTS:
        raise UserError(f"config.context.kind is {settings.context.kind!r}; choose one of {', '.join(CONTEXTS)}")
    values = settings.model_dump()
    values["context"] |= part_fields(CONTEXTS[settings.context.kind], settings.context.model_extra or {}, "context")
    for name, each in settings.objectives.items():
        given = each.model_extra or {}
        values["objectives"][name] |= part_fields(find_objective(each.kind), given, f"objectives.{name}")
    return validate(Settings, values)


def build_context(settings: Settings) -> Context:
    return CONTEXTS[settings.context.kind](**settings.context.model_extra or {})


def build_model(settings: Settings, task: Task, stored: Mapping[str, StoredEncoder]) -> Model:
    dtype = product_dtype(settings.precision)
    encoders = {name: _build_encoder(each, stored[name], dtype) for name, each in settings.text_encoders.items()}
    objectives = {
        name: find_objective(each.kind)(task, **each.model_extra or {}) for name, each in settings.objectives.items()
    }
    return Model(nn.FrozenDict(encoders), build_context(settings), nn.FrozenDict(objectives))


def _build_encoder(settings: TextSettings, stored: StoredEncoder, dtype: str) -> Encoder:
    if settings.kind == "cnn":
        return TextCnn(stored.embeddings, settings.dropout)
    if settings.kind == "word_mean":
        return WordMean(stored.embeddings)
    architecture = stored.architecture
    assert architecture is not None
    if settings.piece_tokens > (most := architecture.positions - architecture.first_position):
        raise UserError(f"piece_tokens is {settings.piece_tokens}, but {settings.name} has only {most} positions")
    return TextEncoder(architecture, settings.window[0], dtype, settings.dropout)
