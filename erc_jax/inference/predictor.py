"""A trained model, ready to predict and be scored."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Array

from erc_jax import devices, trees
from erc_jax.data.conversation import Conversation
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.errors import UserError
from erc_jax.inference.encoding import TurnEncoder
from erc_jax.manifest import Manifest
from erc_jax.model import Model, build_model
from erc_jax.settings import Settings, validate
from erc_jax.views.features import stack_features
from erc_jax.views.packing import power_of_two, round_up
from erc_jax.views.turns import Turns, TurnTable, check_lengths, pack_lanes, to_grid
from erc_jax.workdir import Workdir

Vectoriser = Callable[[TurnTable], np.ndarray]
_TURNS_AT_ONCE = 16384  # Whole conversations are encoded until they have this many turns.
_CELLS_AT_ONCE = 512


@jax.jit(static_argnums=0)
def _read_out(model: Model, params: trees.Tree, vectors: dict[str, Array], turns: Turns) -> Any:
    return model.apply({"params": params}, vectors, turns, method=Model.read_out)


class Predictor:
    """Gives each turn's emotion. `encoders` turns a table into vectors for each of the model's text encoders."""

    def __init__(self, manifest: Manifest, model: Model, params: trees.Tree, encoders: Mapping[str, Vectoriser]):
        self.manifest, self._model, self.encoders = manifest, model, dict(encoders)
        self._params = devices.replicate(trees.select(params, lambda path: not path[0].startswith("encoders_")))
        for name, each in manifest.settings.feature_encoders.items():
            self.encoders[name] = functools.partial(stack_features, settings=each, shape=manifest.feature_shapes[name])

    @property
    def labels(self) -> tuple[str, ...]:
        return self.manifest.task.labels

    def predict(self, conversations: Sequence[Conversation], attention: bool = False) -> list[list[dict[str, Any]]]:
        """A prediction for each turn of each conversation. With `attention`, also its weights over those turns."""
        outputs = itertools.chain.from_iterable(fields for _, fields in self._outputs(conversations, attention))
        return [
            [
                {"conversation": each.id, "turn": i, "speaker": turn.speaker, "text": turn.text}
                | self._plain(next(outputs))
                for i, turn in enumerate(each.turns)
            ]
            for each in conversations
        ]

    def score(self, conversations: Sequence[Conversation]) -> dict[str, float]:
        """Metrics over the turns that have targets."""
        from erc_jax import metrics  # scikit-learn takes a second to import.

        task, unscored, truths, guesses = self.manifest.task, self.manifest.unscored_label, [], []
        for table, outputs in self._outputs(conversations, attention=False):
            truths.append((table.scores if task.scores else table.label)[table.has_target])
            guesses.append(np.stack([each["scores" if task.scores else "probabilities"] for each in outputs]))
            guesses[-1] = guesses[-1][table.has_target]
        truth, guess = np.concatenate(truths), np.concatenate(guesses)
        if not np.isfinite(guess).all():
            raise UserError("the model's predictions are not finite; lower train.learning_rate, in a new workdir")
        if task.scores:
            return metrics.regression(truth, guess)
        return metrics.classification(truth, guess, task.labels.index(unscored) if unscored in task.labels else None)

    def _plain(self, fields: dict[str, np.ndarray]) -> dict[str, Any]:
        plain = {name: value.tolist() for name, value in fields.items()}
        scores = dict(zip(self.manifest.task.scores, plain.pop("scores", ()), strict=True))
        if "probabilities" not in plain:
            return scores | plain
        shares = dict(zip(self.labels, plain.pop("probabilities"), strict=True))
        emotion = max(shares, key=shares.__getitem__)
        return {"emotion": emotion, "probabilities": shares, "confidence": shares[emotion]} | scores | plain

    def _outputs(
        self, conversations: Sequence[Conversation], attention: bool
    ) -> Iterator[tuple[TurnTable, list[dict[str, np.ndarray]]]]:
        """Tables of some conversations at a time, with each turn's fields."""
        filled = [each for each in conversations if each.turns]
        if self._model.context.reach == "conversation":
            check_lengths(filled)
        before = itertools.accumulate((len(each.turns) for each in filled), initial=0)
        for _, group in itertools.groupby(zip(filled, before, strict=False), lambda pair: pair[1] // _TURNS_AT_ONCE):
            table = TurnTable([each for each, _ in group], self.manifest.task)
            vectors = {name: encoder(table) for name, encoder in self.encoders.items()}
            outputs: list[dict[str, np.ndarray]] = [{}] * len(table)
            for grid in self._grids(table):
                turns = table.lay(grid, np.zeros(0, int), self._model.context.counts_parties)
                inputs = devices.shard(({name: each[grid] for name, each in vectors.items()}, turns))
                fields = jax.device_get(_read_out(self._model, self._params, *inputs))
                weights = fields.pop("attention", None)
                for lane, step in zip(*np.nonzero(grid >= 0), strict=True):
                    own = outputs[grid[lane, step]] = {name: each[lane, step] for name, each in fields.items()}
                    if attention and weights is not None:
                        own["attention"] = weights[
                            lane, step, turns.conversation[lane] == turns.conversation[lane, step]
                        ]
            yield table, outputs

    def _grids(self, table: TurnTable) -> Iterator[np.ndarray]:
        if self._model.context.reach == "turn":
            spans = [range(start, min(start + 32, len(table))) for start in range(0, len(table), 32)]
        else:
            spans = sorted(map(table.whole, range(len(table.bounds) - 1)), key=len)
        for steps, group in itertools.groupby(spans, lambda span: max(power_of_two(len(span)), 32)):
            lanes = pack_lanes(list(group), steps)
            count = round_up(max(_CELLS_AT_ONCE // steps, 1), devices.mesh().size)
            for start in range(0, len(lanes), count):
                yield to_grid(lanes[start : start + count], (count, steps))


def load(
    workdir: str | Path, *, precision: str = "", batch_rows: int = 0, known: Mapping[str, Vectoriser] | None = None
) -> Predictor:
    """Opens the model that dev chose in a workdir. `known` encoders are used in place of the workdir's."""
    folder = Workdir(workdir)
    manifest = folder.manifest()
    settings = manifest.settings
    if precision:
        settings = validate(Settings, settings.model_dump() | {"precision": precision})
    params = trees.restore(folder.best())
    stored = {name: StoredEncoder(folder.encoder(name)) for name in settings.text_encoders}
    model, encoders = build_model(settings, manifest.task, stored), dict(known or {})
    for name in stored.keys() - encoders.keys():
        trained = params.pop(f"encoders_{name}", {})
        weights = trees.merge(stored[name].weights(without=flatten_dict(trained)), trained)
        each = settings.text_encoders[name]
        encoders[name] = TurnEncoder(model.encoders[name], weights, stored[name].tokenizer, each, batch_rows)
    return Predictor(manifest, model, params, encoders)
