"""A trained model, ready to predict and be scored."""

import dataclasses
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
from erc_jax.data import audio
from erc_jax.data.conversation import AXES, Clip, Conversation, Turn
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.errors import UserError
from erc_jax.inference.encoding import TurnEncoder
from erc_jax.inference.listening import ClipEncoder
from erc_jax.inference.verdicts import Verdicts
from erc_jax.manifest import Manifest
from erc_jax.model import INNER_FIELDS, Model, build_model, demands, pretrains, variables
from erc_jax.settings import Settings, SpeechSettings, TextSettings, validate
from erc_jax.views.features import stack_features
from erc_jax.views.packing import power_of_two, round_up
from erc_jax.views.speech import check_readable
from erc_jax.views.turns import Turns, TurnTable, check_lengths, pack_lanes, to_grid
from erc_jax.workdir import Workdir

Vectoriser = Callable[[TurnTable, np.ndarray | None], np.ndarray]  # The second says which turns are needed.
_TURNS_AT_ONCE = 16384  # Whole conversations are encoded until they have this many turns.
_CLIPS_AT_ONCE = 4096
_CELLS_AT_ONCE = 512
_LONG_SECONDS = 30  # A whole file that is longer is a recording, not one turn.
_SILHOUETTE_TURNS = 16384


@jax.jit(static_argnums=(0, 1))
def _read_out(model: Model, inner: tuple[str, ...], params: trees.Tree, vectors: dict[str, Array], turns: Turns) -> Any:
    fields: Any = model.apply(variables(params), vectors, turns, method=Model.read_out)
    return {name: each for name, each in fields.items() if name in inner or name not in INNER_FIELDS}


class Predictor:
    """Gives each turn's emotion. `encoders` turns a table into vectors for each encoder that has weights."""

    def __init__(self, manifest: Manifest, model: Model, params: trees.Tree, encoders: Mapping[str, Vectoriser]):
        self.manifest, self._model, self.encoders = manifest, model, dict(encoders)
        self._params = devices.replicate(trees.select(params, lambda path: not path[0].startswith("encoders_")))
        self._demands, self.verdicts = demands(manifest.settings), Verdicts(manifest.settings.verdict, manifest.task)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.manifest.task.labels

    @property
    def state(self) -> dict[str, trees.Tree]:
        """What each objective holds besides its parameters, such as centroids."""
        return {name.removeprefix("objectives_"): each for name, each in self._params.get("state", {}).items()}

    def predict(
        self,
        conversations: Sequence[Conversation],
        attention: bool = False,
        vectors: bool = False,
        windows: bool = True,
    ) -> list[list[dict[str, Any]]]:
        """A prediction for each turn of each conversation, or with `windows` for each window of a long recording.

        With `attention`, also its weights over those turns. With `vectors`, also the array that the objectives read.
        """
        inner, listeners = ("attention",) * attention + ("vectors",) * vectors, self.manifest.settings.speech_encoders
        seconds = min(each.window_seconds for each in listeners.values()) if listeners and windows else 0
        rows = [
            [(i, part) for i, turn in enumerate(each.turns) for part in _parts(turn, seconds)] for each in conversations
        ]
        parts = [
            Conversation(each.id, tuple(turn for _, turn in own)) for each, own in zip(conversations, rows, strict=True)
        ]
        groups = (self.fields(table, inner) for table in self._tables(parts))
        groups = (self.verdicts.apply(each) if "probabilities" in each else each for each in groups)
        outputs = (dict(zip(each, row, strict=True)) for each in groups for row in zip(*each.values(), strict=True))
        return [
            [
                {"conversation": each.id, "turn": i, "speaker": turn.speaker, "text": turn.text}
                | (_place(turn.audio) if listeners and turn.audio else {})
                | self._plain(next(outputs))
                for i, turn in own
            ]
            for each, own in zip(conversations, rows, strict=True)
        ]

    def score(self, conversations: Sequence[Conversation]) -> dict[str, float]:
        """Metrics over the turns that have targets."""
        return self.judge(conversations)[0]

    def judge(
        self, conversations: Sequence[Conversation], fit: bool = False
    ) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        """The metrics, and for each turn with a target its `conversation`, `truth`, `guess` and `probabilities`.

        With `fit`, `verdicts` are first fitted to these conversations.
        """
        from erc_jax.inference.scoring import score_fields  # scikit-learn takes a second to import.

        task, parts, room = self.manifest.task, list[dict[str, np.ndarray]](), _SILHOUETTE_TURNS
        for table in self._tables(conversations):
            targeted, rated = table.has_target | table.tied, {}
            if task.anchors and task.labels:
                rated["rated"] = np.array([[(t.scores or {}).get(axis, np.nan) for axis in AXES] for t in table.turns])
            if not (scored := targeted | (~np.isnan(rated["rated"]).any(1) if rated else False)).any():
                continue
            part = self.fields(table, () if self.manifest.neutral is None or task.several else ("vectors",), scored)
            if "vectors" in part:
                part["vectors"] = part["vectors"][:room].copy()
                room -= len(part["vectors"])
            first = parts[-1]["conversation"][-1] + 1 if parts else 0
            part["conversation"] = first + np.unique(table.conversation[scored], return_inverse=True)[1]
            part["truth"] = (table.scores if task.scores else table.label)[scored]
            known = {"votes": table.votes, "voted": table.voted, "targeted": targeted, **rated}
            parts.append(part | {name: each[scored] for name, each in known.items()})
        if not parts:
            raise UserError(f"no turn has a target that the model knows: {', '.join(task.scores or task.labels)}")
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if fit and task.labels and np.isfinite(found["probabilities"]).all():
            self.verdicts = self.verdicts.fit(found, found["truth"])
        return score_fields(found, self.manifest, self.verdicts)

    def fields(
        self, table: TurnTable, inner: tuple[str, ...] = (), only: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """The model's fields, with those of `INNER_FIELDS` in `inner`, for every turn or `only` those that are true."""
        wanted = np.ones(len(table), bool) if only is None else only
        around = wanted if self._demands.reach == "turn" else np.isin(table.conversation, table.conversation[wanted])
        vectors = {
            name: encoder(table, None if only is None else wanted if name in self._demands.local_inputs else around)
            for name, encoder in self.encoders.items()
        }
        for name, each in self.manifest.settings.feature_encoders.items():
            vectors[name] = stack_features(table, each, self.manifest.feature_shapes[name])
        place, found = np.cumsum(wanted) - 1, {}
        for grid in self._grids(table, around):
            turns = table.lay(grid, np.zeros(0, int), self._demands.counts_parties)
            inputs = devices.shard(({name: each[grid] for name, each in vectors.items()}, turns))
            fields = devices.fetch(_read_out(self._model, inner, self._params, *inputs))
            if (weights := fields.get("attention")) is not None:
                fields["attention"] = np.empty(grid.shape, object)
                for lane, step in zip(*np.nonzero(grid >= 0), strict=True):
                    own = turns.conversation[lane] == turns.conversation[lane, step]
                    fields["attention"][lane, step] = weights[lane, step, own]
            cells = (grid >= 0) & wanted[grid]
            for name, values in fields.items():
                if name not in found:
                    found[name] = np.empty((place[-1] + 1, *values.shape[2:]), values.dtype)
                found[name][place[grid[cells]]] = values[cells]
        return found

    def _plain(self, fields: dict[str, np.ndarray]) -> dict[str, Any]:
        vector = {"vector": fields.pop("vectors")} if "vectors" in fields else {}
        plain = {name: value.tolist() for name, value in fields.items()} | vector
        scores = dict(zip(self.manifest.task.scores, plain.pop("scores", ()), strict=True))
        plain.pop("vad_unnormalised", None)
        scores |= zip(AXES, plain.pop("vad", ()), strict=False)
        if "probabilities" not in plain:
            return scores | plain
        shares = dict(zip(self.labels, plain.pop("probabilities"), strict=True))
        if not self.verdicts.settings.ambiguity:
            plain = {name: value for name, value in plain.items() if name not in ("ambiguity", "ambiguous")}
        if "chosen" in plain:
            plain["emotions"] = list(itertools.compress(self.labels, plain.pop("chosen")))
        emotion = (*self.labels, None)[plain.pop("choice")]
        return {"emotion": emotion, "probabilities": shares, "confidence": plain.pop("confidence")} | scores | plain

    def _tables(self, conversations: Sequence[Conversation]) -> Iterator[TurnTable]:
        """Tables of some conversations at a time."""
        filled = [each for each in conversations if each.turns]
        if self._demands.reach == "conversation":
            check_lengths(filled)
        if not self.manifest.settings.speech_encoders:
            check_readable([turn for each in filled for turn in each.turns])
        before = itertools.accumulate((len(each.turns) for each in filled), initial=0)
        most = _CLIPS_AT_ONCE if self.manifest.settings.speech_encoders else _TURNS_AT_ONCE
        for _, group in itertools.groupby(zip(filled, before, strict=False), lambda pair: pair[1] // most):
            yield TurnTable([each for each, _ in group], self.manifest.task)

    def _grids(self, table: TurnTable, needed: np.ndarray) -> Iterator[np.ndarray]:
        if self._demands.reach == "turn":
            spans = [range(start, min(start + 32, len(table))) for start in range(0, len(table), 32)]
        else:
            spans = table.spans
        spans = sorted((span for span in spans if needed[span.start : span.stop].any()), key=len)
        for steps, group in itertools.groupby(spans, lambda span: max(power_of_two(len(span)), 32)):
            lanes = pack_lanes(list(group), steps)
            count = round_up(max(_CELLS_AT_ONCE // steps, 1), devices.mesh().size)
            for start in range(0, len(lanes), count):
                yield to_grid(lanes[start : start + count], (count, steps))


def _parts(turn: Turn, seconds: float) -> list[Turn]:
    whole = seconds and turn.audio and turn.audio.end is None
    if whole and turn.audio and np.diff(audio.span(turn.audio)) > max(_LONG_SECONDS, seconds):
        return [dataclasses.replace(turn, audio=window) for window in audio.windows(turn.audio, seconds)]
    return [turn]


def _place(clip: Clip) -> dict[str, Any]:
    start, end = audio.span(clip)
    return {"audio": clip.name or clip.path, "start": round(start, 3), "end": round(end, 3)}


def load(
    workdir: str | Path | Workdir,
    *,
    precision: str = "",
    batch_rows: int = 0,
    known: Mapping[str, Vectoriser] | None = None,
) -> Predictor:
    """Opens the model that dev chose in a workdir. `known` encoders are used in place of the workdir's."""
    folder = workdir if isinstance(workdir, Workdir) else Workdir(workdir)
    manifest = folder.manifest()
    settings = manifest.settings
    if precision:
        settings = validate(Settings, settings.model_dump() | {"precision": precision})
    if pretrains(settings):
        raise UserError(f"{folder} holds a pre-trained encoder, which predicts nothing; give it as encoder.start_from")
    params = trees.restore(folder.best())
    stored = {name: StoredEncoder(folder.encoder(name)) for name in settings.networks}
    model, encoders = build_model(settings, manifest.task, stored), dict(known or {})
    for name in sorted(stored.keys() - encoders.keys()):
        trained = params.pop(f"encoders_{name}", {})
        weights = functools.partial(_weights, stored[name], trained)
        encoders[name] = vectoriser(model.encoders[name], weights, stored[name], settings.networks[name], batch_rows)
    predictor = Predictor(manifest, model, params, encoders)
    predictor.verdicts = dataclasses.replace(predictor.verdicts, **folder.chosen().get("verdicts", {}))
    return predictor


def _weights(stored: StoredEncoder, trained: trees.Tree) -> trees.Tree:
    return trees.merge(stored.weights(without=flatten_dict(trained)), trained)


def vectoriser(
    module: Any,
    weights: Callable[[], trees.Tree],
    stored: StoredEncoder,
    settings: TextSettings | SpeechSettings,
    batch_rows: int = 0,
) -> Any:
    """What runs an encoder of either kind over a table. A frozen Conformer reads the cache, and adds nothing to it."""
    if isinstance(settings, TextSettings):
        return TurnEncoder(module, weights(), stored.tokenizer, settings, batch_rows)
    return ClipEncoder(
        module, weights, settings.window_seconds, stored.fingerprint if settings.frozen else "", batch_rows
    )
