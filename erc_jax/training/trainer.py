"""A model with its training data and its step: all that training needs but the files."""

import functools
import logging
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from erc_jax import devices, trees
from erc_jax.data.conversation import Conversation
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.errors import UserError
from erc_jax.inference.encoding import TurnEncoder
from erc_jax.inference.predictor import Predictor
from erc_jax.manifest import Manifest
from erc_jax.model import build_model, demands, learned
from erc_jax.training.batches import Batches
from erc_jax.training.combinations import check_combination
from erc_jax.training.optimiser import build_optimiser
from erc_jax.training.step import State, make_step
from erc_jax.training.training_set import TrainingPass
from erc_jax.training.vector_cache import CachedEncoder
from erc_jax.views.features import stack_features
from erc_jax.views.text import TextView
from erc_jax.views.turns import TurnTable, with_hindsight

_log = logging.getLogger(__name__)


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
        self._trained = {name: each for name, each in settings.text_encoders.items() if not each.frozen}
        self._views = {
            name: TextView(self._table, stored[name].tokenizer, each) for name, each in self._trained.items()
        }
        self.batches = Batches(
            self._table,
            self._views,
            demands(settings),
            settings.train,
            settings.seed,
            devices.mesh().size,
            self._curriculum,
            self._edited_view if self._edit else None,
        )

        frozen = {name: (each.width,) for name, each in self.model.encoders.items() if name not in self._trained}
        shapes = manifest.feature_shapes | frozen
        zeros = {name: np.broadcast_to(np.float32(0), (len(self._table), *shape)) for name, shape in shapes.items()}
        self._example = jax.tree.map(lambda x: x[0], self.batches.batch(0, zeros))
        self._shapes = flatten_dict(jax.eval_shape(self._initialise, jax.random.key(0)))

        self._optimiser = build_optimiser(settings.train, self.batches.steps, self.batches.epoch_ends)
        factors = {name: each.weight for name, each in settings.objectives.items()}
        self._step = make_step(self.model, factors, self._optimiser)
        self._key = devices.replicate(jax.random.key(settings.seed))

    def describe(self) -> None:
        _log.info("Training on %d turns for %d steps.", self._table.has_target.sum(), self.batches.steps)
        for name, view in self._views.items():
            if cut := np.count_nonzero(view.tokens_cut):
                most = self._trained[name].piece_tokens
                message = "The %s encoder reads the last %d tokens: that cuts %d turns' inputs, by %d tokens in all."
                _log.info(message, name, most, cut, view.tokens_cut.sum())

    def _edited_view(self, epoch: int) -> TextView:
        assert self._edit
        generator = random.Random(f"{self.settings.seed} {epoch}")
        texts = [self._edit(turn.text, generator) for turn in self._table.turns]
        return TextView(self._table, self.stored["main"].tokenizer, self._trained["main"], texts)

    def _initialise(self, key: jax.Array) -> trees.Tree:
        made = dict(self.model.init(key, self._example))
        state = {"state": made.get("state", {})}
        if self._curriculum:
            state["state"] = {**state["state"], "curriculum": {"difficulty": jnp.zeros(len(self._table))}}
        return trees.merge(dict(made["params"]), state)

    def _is_fixed(self, path: tuple[str, ...]) -> bool:
        each = self._trained.get(path[0].removeprefix("encoders_"))
        return each is not None and each.pretrained and each.frozen_embeddings and path[-1] == "word_embeddings"

    def _pretrained(self, fixed: bool) -> trees.Tree:
        """The trained encoders' starting weights: those that stay fixed, or those that do not."""
        found = {}
        for name in self._trained:
            top = f"encoders_{name}"
            without = {path[1:] for path in self._shapes if path[0] == top and self._is_fixed(path) != fixed}
            found[top] = self.stored[name].weights(without)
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
        return devices.replicate(self._pretrained(fixed=True))

    @functools.cached_property
    def frozen(self) -> dict[str, CachedEncoder]:
        return {
            name: CachedEncoder(self._encoder(name, self.stored[name].weights()))
            for name in self.model.encoders
            if name not in self._trained
        }

    @functools.cached_property
    def _vectors(self) -> dict[str, np.ndarray]:
        given = {name: stack_features(self._table, each) for name, each in self.settings.feature_encoders.items()}
        return given | {name: encoder(self._table) for name, encoder in self.frozen.items()}

    def _encoder(self, name: str, params: trees.Tree) -> TurnEncoder:
        settings = self.settings.text_encoders[name]
        return TurnEncoder(self.model.encoders[name], params, self.stored[name].tokenizer, settings)

    def _fresh(self, params: trees.Tree) -> State:
        return State(jnp.zeros((), jnp.int32), params, self._optimiser.init(learned(params)), jnp.zeros(()))

    def state_shapes(self) -> State:
        params = trees.select(unflatten_dict(self._shapes), lambda path: not self._is_fixed(path))
        return jax.eval_shape(self._fresh, params)

    def initial_state(self) -> State:
        pretrained = self._pretrained(fixed=False)
        known = set(flatten_dict(pretrained))

        def drawn(key: jax.Array) -> trees.Tree:
            return trees.select(self._initialise(key), lambda path: path not in known and not self._is_fixed(path))

        params = trees.merge(jax.jit(drawn)(self._key), devices.replicate(pretrained))
        return self.refresh(devices.replicate(jax.jit(self._fresh, donate_argnums=0)(params)))

    def resume(self, checkpoint: Path) -> State:
        return self._following(devices.replicate(trees.restore(checkpoint, self.state_shapes())))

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
        return self._following(state._replace(params=trees.merge(state.params, devices.replicate(new))))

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

    def learn_from(self, probabilities: np.ndarray) -> None:
        self._table.teacher = probabilities

    def step(self, state: State, number: int) -> tuple[State, jax.Array]:
        """Starts step `number`, counted from 0, and returns without waiting for it."""
        return self._step(state, self._fixed, devices.shard(self.batches.batch(number, self._vectors), 1), self._key)

    def predictor(self, params: trees.Tree) -> Predictor:
        everything = trees.merge(self._fixed, params)
        encoders = {name: self._encoder(name, everything[f"encoders_{name}"]) for name in self._trained}
        return Predictor(self.manifest, self.model, params, self.frozen | encoders)
