"""Encoders, a context model and objectives, put together as the settings say."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from erc_jax.context import CONTEXTS, Context
from erc_jax.context.base import Demands
from erc_jax.encoders.conformer import Conformer
from erc_jax.encoders.layer_mix import LayerMix, has_sound
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.encoders.text import TextEncoder
from erc_jax.encoders.words import TextCnn, WordMean
from erc_jax.errors import UserError
from erc_jax.layers import product_dtype
from erc_jax.objectives import Objective, find_objective
from erc_jax.objectives.base import Encoded, Heard
from erc_jax.settings import Settings, SpeechSettings, TextSettings, part_fields, validate
from erc_jax.trees import Tree
from erc_jax.views.batch import Batch
from erc_jax.views.speech import SpeechRows
from erc_jax.views.text import TextRows
from erc_jax.views.turns import Task, Turns

WordEncoder = TextEncoder | TextCnn | WordMean
Encoder = WordEncoder | Conformer
INNER_FIELDS = ("vectors", "sources", "attention")  # Computed only when they are asked for.


class Model(nn.Module):
    """Its parameters are under `encoders_<name>`, `mixes_<name>` for a Conformer, `context` and `objectives_<name>`."""

    encoders: Mapping[str, Encoder]
    context: Context
    objectives: Mapping[str, Objective]
    mixes: Mapping[str, LayerMix] = nn.FrozenDict()

    def __call__(self, batch: Batch) -> dict[str, tuple[Array, Array]]:
        """Each objective's sum and weight."""
        turns, vectors, layers, heard = batch.turns, dict(batch.vectors), [], None
        hider: Any = next((each for each in self.objectives.values() if each.pretrains), None)
        rows: Any
        for name, rows in batch.rows.items():
            encoder = self.encoders[name]
            if name == "main" and isinstance(encoder, TextEncoder):
                layers = [_by_turn(each, rows, batch) for each in encoder.layers(rows)[0]]
                vectors[name] = layers[-1]
            elif name == "main" and isinstance(encoder, Conformer) and hider:
                covered, hidden = hider.hide(rows, encoder.shape.stride)
                pieces, states = encoder(covered)
                vectors[name], heard = _by_turn(pieces, rows, batch), Heard(rows.frames, states, hidden, encoder.dtype)
            else:
                vectors[name] = _by_turn(encoder(rows)[0], rows, batch)
        if (
            self.is_initializing()
            and not hider
            and not self.read_out(vectors, turns).keys() & {"probabilities", "scores"}
        ):
            raise UserError("no objective makes predictions; add a cross_entropy or regression objective")
        vectors = self._mixed(vectors)
        mixed, edited = self.context(vectors, turns), None
        if batch.edited is not None:
            main, own = self.encoders["main"].unbind()  # Applied with no key, it has no dropout.
            pieces = main.apply(own, batch.edited)[0]
            edited = self.context(vectors | {"main": _by_turn(pieces, batch.edited, batch)}, turns).vectors
        if mixed.carry:
            encoded = Encoded(mixed.vectors, vectors["main"], mixed.carry, layers, edited, heard)
        else:
            encoded = Encoded(mixed.vectors, mixed.vectors, lambda stand_ins: stand_ins, [], edited, heard)
        return {name: objective.full_loss(encoded, turns) for name, objective in self.objectives.items()}

    def read_out(self, vectors: dict[str, Array], turns: Turns) -> dict[str, Array]:
        """Predictions by field, from the encoders' vectors, with `INNER_FIELDS`.

        Of objectives that give one field, the first wins. A `choice` of class goes with its objective's probabilities.
        """
        fields: dict[str, Any] = {"silent": ~has_sound(vectors["main"])} if set(vectors) == set(self.mixes) else {}
        vectors = self._mixed(vectors)
        mixed = self.context(vectors, turns)
        fields |= {"vectors": mixed.vectors, "sources": vectors["main"] if mixed.carry else mixed.vectors}
        fields |= {} if mixed.attention is None else {"attention": mixed.attention}
        for objective in self.objectives.values():
            own = objective.read_out(mixed.vectors, turns)
            if "probabilities" in own:
                own = {"choice": own["probabilities"].argmax(-1)} | own
            fields = own | fields
        return fields

    def _mixed(self, vectors: dict[str, Array]) -> dict[str, Array]:
        return vectors | {name: mix(vectors[name]) for name, mix in self.mixes.items()}


def _by_turn(pieces: Array, rows: TextRows | SpeechRows, batch: Batch) -> Float[Array, "lanes steps *vector"]:
    """The mean of each turn's pieces."""
    cells, shape = rows.turn.ravel(), batch.turns.scored.shape
    sums = jax.ops.segment_sum(pieces.reshape(len(cells), -1), cells, shape[0] * shape[1])
    means = sums / jnp.maximum(jax.ops.segment_sum(jnp.ones((len(cells), 1)), cells, len(sums)), 1)
    return (means if batch.first is None else means[batch.first]).reshape(*shape, *pieces.shape[2:])


def learned(tree: Tree) -> Tree:
    """The parameters of a tree that may also hold the objectives' `state`, as checkpoints do."""
    return {name: each for name, each in tree.items() if name != "state"}


def variables(tree: Tree) -> Tree:
    """Such a tree as `Model.apply` takes it."""
    return {"params": learned(tree), "state": tree.get("state", {})}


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


def _build_context(settings: Settings) -> Context:
    return CONTEXTS[settings.context.kind](**settings.context.model_extra or {})


def _build_objectives(settings: Settings, task: Task) -> dict[str, Objective]:
    return {
        name: find_objective(each.kind)(task, **each.model_extra or {}) for name, each in settings.objectives.items()
    }


def demands(settings: Settings) -> Demands:
    """What the model of these completed settings asks of its batches."""
    whole = any(each.reads_conversations for each in _build_objectives(settings, Task()).values())
    return _build_context(settings).demands(whole)


def pretrains(settings: Settings) -> bool:
    """Whether these completed settings train an encoder on audio alone, and so give no predictions."""
    return any(each.pretrains for each in _build_objectives(settings, Task()).values())


def reads_votes(settings: Settings) -> bool:
    """Whether these completed settings have any use for raters' votes."""
    return settings.verdict.ambiguity or any(each.reads_votes for each in _build_objectives(settings, Task()).values())


def build_model(settings: Settings, task: Task, stored: Mapping[str, StoredEncoder]) -> Model:
    encoders = {name: _build_encoder(each, stored[name], settings) for name, each in settings.networks.items()}
    mixes = {name: LayerMix(each.hidden_size, each.mix_dropout) for name, each in settings.speech_encoders.items()}
    objectives = _build_objectives(settings, task)
    return Model(nn.FrozenDict(encoders), _build_context(settings), nn.FrozenDict(objectives), nn.FrozenDict(mixes))


def _build_encoder(settings: TextSettings | SpeechSettings, stored: StoredEncoder, run: Settings) -> Encoder:
    dtype, again = product_dtype(run.precision), run.train.rematerialise
    if isinstance(settings, SpeechSettings):
        return Conformer(stored.architecture, dtype, settings.dropout, again)
    if settings.kind == "cnn":
        return TextCnn(stored.embeddings, settings.dropout)
    if settings.kind == "word_mean":
        return WordMean(stored.embeddings)
    architecture = stored.architecture
    assert architecture is not None
    if settings.piece_tokens > (most := architecture.positions - architecture.first_position):
        raise UserError(f"piece_tokens is {settings.piece_tokens}, but {settings.name} has only {most} positions")
    pooled, fused = settings.pooling == "max", run.attention == "fused"
    return TextEncoder(architecture, settings.window[0], dtype, settings.dropout, pooled, fused, again)
