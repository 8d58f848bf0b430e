"""A model with its training data and its step: all that training needs but the files."""

import functools
import logging
import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from erc_jax import devices, trees
from erc_jax.data.conversation import Conversation
from erc_jax.encoders.conformer import Conformer
from erc_jax.encoders.layer_mix import statistics
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.errors import UserError
from erc_jax.inference.listening import ClipEncoder
from erc_jax.inference.predictor import Predictor, Vectoriser, vectoriser
from erc_jax.manifest import Manifest
from erc_jax.model import build_model, demands, learned, pretrains
from erc_jax.settings import SpeechSettings
from erc_jax.training.batches import MOST_TOKENS, Batches
from erc_jax.training.combinations import check_combination
from erc_jax.training.optimiser import build_optimiser
from erc_jax.training.step import State, held_out_loss, make_step
from erc_jax.training.training_set import TrainingPass
from erc_jax.training.vector_cache import CachedEncoder
from erc_jax.views.features import stack_features
from erc_jax.views.pieces import PieceView
from erc_jax.views.speech import SpeechView, clips_of
from erc_jax.views.text import TextView
from erc_jax.views.turns import TurnTable, with_hindsight

_log = logging.getLogger(__name__)
_STANDARDISING_TURNS = 256
_ONE_PASS = {"epochs": 1, "max_steps": 0, "accumulate": 1, "balance": 0}


class Trainer:
    """Making one refuses settings that can't work, and reads no weights."""

    def __init__(self, manifest: Manifest, stored: Mapping[str, StoredEncoder], train: Sequence[Conversation]) -> None:
        self.manifest, self.stored, self.settings = manifest, dict(stored), manifest.settings
        settings, task = manifest.settings, manifest.task
        self._table = TurnTable(train, task, with_hindsight(train, settings.train.hindsight, settings.seed))
        self.model = build_model(settings, task, stored)
        check_combination(settings, self.model)
        objectives = self.model.objectives.values()
        self.taught_by = next((each.taught_by for each in objectives if each.taught_by), "")
        self._table.teacher = np.zeros((len(self._table), len(task.labels) if self.taught_by else 0), np.float32)
        self._edit = next((each.edit for each in objectives if each.edit), None)
        self._curriculum = any(each.has_curriculum for each in objectives)
        self._trained = {name: each for name, each in settings.networks.items() if not each.frozen}
        self._views, self._pretrains = self._views_of(self._table), pretrains(settings)
        self._wanted = self._table.has_target | (self._table.tied & any(each.reads_votes for each in objectives))
        self._wanted |= self._pretrains
        self.batches = Batches(
            self._table,
            self._views,
            demands(settings),
            settings.train,
            settings.seed,
            devices.mesh().size,
            self._curriculum,
            self._edited_view if self._edit else None,
            self._wanted,
        )

        shapes = dict(manifest.feature_shapes)
        for name, each in self.model.encoders.items():
            if name not in self._trained:
                shapes[name] = each.vector_shape if isinstance(each, Conformer) else (each.width,)
        self._vector_shapes = shapes
        zeros = {name: np.broadcast_to(np.float32(0), (len(self._table), *shape)) for name, shape in shapes.items()}
        self._example = jax.tree.map(lambda x: x[0], self.batches.batch(0, zeros))
        for name in self._trained.keys() & settings.speech_encoders.keys():
            if (tokens := self._example.rows[name].slots.size // devices.mesh().size) > MOST_TOKENS:
                raise UserError(
                    f"a batch is {tokens} tokens of speech to each device, and training takes at most {MOST_TOKENS}; "
                    "lower train.batch_size, or use the variant fine_tune, which also has a rate that suits"
                )
        self._shapes = flatten_dict(jax.eval_shape(self._initialise, jax.random.key(0)))

        self._optimiser = build_optimiser(settings.train, self.batches.steps, self.batches.epoch_ends)
        factors = {name: each.weight for name, each in settings.objectives.items()}
        self._step: Any = make_step(self.model, factors, self._optimiser)
        self._inherited: trees.Tree = {}
        self._dev: Batches | None = None
        self._key = jax.jit(jax.random.key, static_argnums=0, out_shardings=devices.everywhere())(settings.seed)

    def describe(self) -> None:
        _log.info("Training on %d turns for %d steps.", self._wanted.sum(), self.batches.steps)
        for name, view in self._views.items():
            if isinstance(view, TextView) and (cut := np.count_nonzero(view.tokens_cut)):
                most = self.settings.text_encoders[name].piece_tokens
                message = "The %s encoder reads the last %d tokens: that cuts %d turns' inputs, by %d tokens in all."
                _log.info(message, name, most, cut, view.tokens_cut.sum())

    def _views_of(self, table: TurnTable) -> dict[str, PieceView]:
        views: dict[str, PieceView] = {}
        for name, each in self._trained.items():
            if isinstance(each, SpeechSettings):
                shape = self.stored[name].architecture
                views[name] = SpeechView(
                    clips_of(table.turns), shape.mels, shape.stride, each.window_seconds, keep=True
                )
            else:
                views[name] = TextView(table, self.stored[name].tokenizer, each)
        return views

    def _edited_view(self, epoch: int) -> TextView:
        assert self._edit
        generator = random.Random(f"{self.settings.seed} {epoch}")
        texts = [self._edit(turn.text, generator) for turn in self._table.turns]
        return TextView(self._table, self.stored["main"].tokenizer, self.settings.text_encoders["main"], texts)

    def _initialise(self, key: jax.Array) -> trees.Tree:
        made = dict(self.model.init(key, self._example))
        state = {"state": made.get("state", {})}
        if self._curriculum:
            state["state"] = {**state["state"], "curriculum": {"difficulty": jnp.zeros(len(self._table))}}
        return trees.merge(dict(made["params"]), state)

    def _is_fixed(self, path: tuple[str, ...]) -> bool:
        each = self.settings.text_encoders.get(path[0].removeprefix("encoders_"))
        return each is not None and each.pretrained and each.frozen_embeddings and path[-1] == "word_embeddings"

    def _pretrained(self, fixed: bool) -> trees.Tree:
        """The trained encoders' starting weights: those that stay fixed, or those that do not."""
        found = {}
        for name in self._trained:
            top = f"encoders_{name}"
            without = {path[1:] for path in self._shapes if path[0] == top and self._is_fixed(path) != fixed}
            if not fixed or name in self.settings.text_encoders:
                found[top] = self.stored[name].weights(without, devices.spread)
        found = trees.select(found, self._shapes.__contains__)
        for path, leaf in flatten_dict(found).items():
            if leaf.shape != self._shapes[path].shape:
                place = "/".join(path)
                raise UserError(
                    f"the weight {place} has shape {leaf.shape}; the model needs {self._shapes[path].shape}"
                )
        return found

    @functools.cached_property
    def _fixed(self) -> trees.Tree:
        return self._pretrained(fixed=True)

    @functools.cached_property
    def frozen(self) -> dict[str, Vectoriser]:
        """The encoders that are not trained. What they encode is kept in the cache."""
        found: dict[str, Vectoriser] = {}
        for name in sorted(self.model.encoders.keys() - self._trained.keys()):
            found[name] = encoder = self._encoder(name, self.stored[name].weights)
            if isinstance(encoder, ClipEncoder):
                encoder.fill = True
            else:
                found[name] = CachedEncoder(encoder)
        return found

    @functools.cached_property
    def _vectors(self) -> dict[str, jax.Array]:
        given = {name: stack_features(self._table, each) for name, each in self.settings.feature_encoders.items()}
        return devices.replicate(given | {name: encoder(self._table, None) for name, encoder in self.frozen.items()})

    def _encoder(self, name: str, weights: Callable[[], Any]) -> Any:
        return vectoriser(self.model.encoders[name], weights, self.stored[name], self.settings.networks[name])

    def _fresh(self, params: trees.Tree) -> State:
        return devices.keep_spread(
            State(jnp.zeros((), jnp.int32), params, self._optimiser.init(learned(params)), jnp.zeros(()))
        )

    def state_shapes(self) -> State:
        params = trees.select(unflatten_dict(self._shapes), lambda path: not self._is_fixed(path))
        return jax.eval_shape(self._fresh, params)

    def initial_state(self) -> State:
        pretrained = self._pretrained(fixed=False)
        known = set(flatten_dict(pretrained))

        def drawn(key: jax.Array) -> trees.Tree:
            made = self._initialise(key)
            return devices.keep_spread(trees.select(made, lambda path: path not in known and not self._is_fixed(path)))

        params = trees.merge(jax.jit(drawn)(self._key), pretrained, devices.spread(self._inherited))
        for name, each in self.settings.speech_encoders.items():
            if each.standardise:
                own = statistics(self._first_means(name, params))
                params = trees.merge(params, devices.spread({"state": {f"mixes_{name}": own}}))
        return self.refresh(devices.spread(jax.jit(self._fresh, donate_argnums=0)(params)))

    def _first_means(self, name: str, params: trees.Tree) -> np.ndarray:
        """A Conformer's means before training: of every training turn if it is frozen, and else of a sample."""
        if name in self.frozen:
            return np.asarray(self._vectors[name])
        sample = np.random.default_rng(self.settings.seed).permutation(len(self._table)) < _STANDARDISING_TURNS
        return self._encoder(name, lambda: params[f"encoders_{name}"])(self._table, sample)[sample]

    def resume(self, checkpoint: Path) -> State:
        return self._following(devices.spread(trees.restore(checkpoint, self.state_shapes())))

    def refresh(self, state: State) -> State:
        """Lets the objectives renew their state, between epochs."""
        main, step = self.settings.text_encoders.get("main"), int(state.step)
        needs = demands(self.settings)
        together = bool(main and main.window[0]) or (needs.reach != "turn" and "main" not in needs.local_inputs)
        generator = np.random.default_rng([self.settings.seed, step, 1])
        training = TrainingPass(self._table, lambda: self.predictor(state.params), together, generator)
        renewed: trees.Tree = {}
        for name, objective in self.model.objectives.items():
            own = renewed[f"objectives_{name}"] = objective.refresh(training, step == self.batches.steps)
            if "difficulty" in own:
                renewed["curriculum"] = {"difficulty": own.pop("difficulty")}
        for path, value in flatten_dict(new := {"state": renewed}).items():
            if path not in self._shapes or value.shape != self._shapes[path].shape:
                raise UserError(f"{path[1]} renews {path[-1]!r}, but has no state of that name and shape")
        new = jax.tree.map_with_path(lambda path, x: x.astype(self._shapes[tuple(k.key for k in path)].dtype), new)
        return self._following(state._replace(params=trees.merge(state.params, devices.spread(new))))

    def _following(self, state: State) -> State:
        """Makes the batches follow the state's curriculum."""
        if self._curriculum:
            self.batches.set_difficulty(np.array(state.params["state"]["curriculum"]["difficulty"]))
        return state

    def ask(self, teacher: Predictor) -> np.ndarray:
        """A teacher's probabilities for the training turns."""
        _log.info("Reading the teacher's probabilities.")
        found, wanted = np.zeros_like(self._table.teacher), self._table.has_target
        found[wanted] = teacher.fields(self._table, only=wanted)["probabilities"]
        return found

    def inherit(self, params: trees.Tree) -> None:
        """Starts each objective that has a head by axes as the one in another run's parameters."""
        theirs = next(each for name, each in params.items() if name.startswith("objectives_") and "axes" in each)
        for top in {path[0] for path in self._shapes if path[1] == "axes"}:
            if ("pooler" in theirs) != ((top, "pooler", "kernel") in self._shapes):
                raise UserError(f"start_from names a run whose head has pooler={'pooler' in theirs}; set the same here")
            self._inherited[top] = theirs

    def learn_from(self, probabilities: np.ndarray) -> None:
        self._table.teacher = probabilities

    def step(self, state: State, number: int) -> tuple[State, jax.Array]:
        """Starts step `number`, counted from 0, and returns without waiting for it."""
        return self._step(
            state, self._fixed, self._vectors, devices.shard(self.batches.batch(number, {}), 1), self._key
        )

    def traced_step(self) -> jax.stages.Traced:
        """The step at its first batch's shapes. No parameter is allocated or read."""

        def placed(tree: Any, where: Callable[[Any], Any]) -> Any:
            return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=where(x)), tree)

        fixed = trees.select(unflatten_dict(self._shapes), self._is_fixed)
        vectors = {
            name: jax.ShapeDtypeStruct((len(self._table), *shape), jnp.float32, sharding=devices.everywhere())
            for name, shape in self._vector_shapes.items()
        }
        held = placed((self.state_shapes(), fixed), devices.place_of)
        return self._step.trace(*held, vectors, devices.shard(self.batches.batch(0, {}), 1), self._key)

    def evaluate(self, params: trees.Tree, dev: Sequence[Conversation]) -> dict[str, Any]:
        """What the history keeps of these parameters: their `dev` scores, and the `verdicts` fitted there."""
        if not self._pretrains:
            predictor = self.predictor(params)
            return {"dev": predictor.judge(dev, fit=True)[0], "verdicts": predictor.verdicts.fitted}
        if self._dev is None:
            table, once = TurnTable(dev, self.manifest.task), self.settings.train.model_copy(update=_ONE_PASS)
            given = self._views_of(table), demands(self.settings), once, 0, devices.mesh().size
            self._dev = Batches(table, *given, wanted=np.ones(len(table), bool))
        batches = (devices.shard(self._dev.batch(step, {}), 1) for step in range(self._dev.steps))
        total, weight = np.sum([devices.fetch(held_out_loss(self.model, params, each)) for each in batches], 0)
        return {"dev": {"loss": float(total / max(weight, 1))}}

    def predictor(self, params: trees.Tree) -> Predictor:
        everything = trees.merge(self._fixed, params)
        encoders = {
            name: self._encoder(name, functools.partial(everything.get, f"encoders_{name}")) for name in self._trained
        }
        return Predictor(self.manifest, self.model, params, self.frozen | encoders)
