"""The optimiser and its schedule."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import optax
from flax.traverse_util import path_aware_map

from erc_jax.settings import TrainSettings
from erc_jax.trees import Tree


def schedule(settings: TrainSettings, steps: int, epoch_ends: Sequence[int] = ()) -> optax.Schedule:
    """The share of the peak rate at each step. No step has a rate of zero."""
    rising = min(settings.warmup_steps, steps - 1) or int(settings.warmup * steps)
    if settings.schedule == "noam":
        peak = settings.warmup_steps or max(rising, 1)
        return lambda step: jax.numpy.minimum((step + 1) / peak, (peak / (step + 1)) ** 0.5)
    if settings.schedule == "cosine_each_epoch":
        ends = [*(end - rising for end in epoch_ends if rising < end < steps), steps - rising]
        decays = [
            optax.cosine_decay_schedule(1.0, b - a, settings.final_rate) for a, b in itertools.pairwise([0, *ends])
        ]
        after = optax.join_schedules(decays, ends[:-1])
    else:
        after = optax.linear_schedule(
            1.0, settings.final_rate if settings.schedule == "linear" else 1.0, steps - rising
        )
    return (
        optax.join_schedules([optax.linear_schedule(1 / (rising + 1), 1.0, rising), after], [rising])
        if rising
        else after
    )


def _group(path: tuple[object, ...], _: object) -> str:
    if path[-1] in ("turn_bias", "transition_bias", "layer_weights"):
        return "bias"
    return (
        "transformer" if "transformer" in path or str(path[1]).startswith(("block_", "front", "subsample_")) else "head"
    )


def _matrices(params: Tree) -> Tree:
    return jax.tree.map(lambda x: x.ndim > 1, params)


def _clip(most: float, gradient: Any, _: Any) -> Any:
    # `optax.clip_by_global_norm` divides each entry, which XLA gives a pass over memory of its own. A product fuses.
    return optax.tree.scale(most / jax.numpy.maximum(optax.tree.norm(gradient), most), gradient)


def build_optimiser(
    settings: TrainSettings, steps: int, epoch_ends: Sequence[int] = ()
) -> optax.GradientTransformation:
    share = schedule(settings, steps, epoch_ends)

    def method(rate: float, decay: float) -> optax.GradientTransformation:
        def scheduled(step: jax.Array) -> jax.Array:
            return rate * jax.numpy.asarray(share(step))

        if settings.optimizer == "adafactor":
            # Its steps are not scaled by the parameters' size, and its decay is by the rate, as AdamW's is.
            scaled = optax.adafactor(multiply_by_parameter_scale=False)
            decayed = optax.add_decayed_weights(-decay, _matrices)
            return optax.chain(scaled, decayed, optax.scale_by_schedule(scheduled))
        if settings.optimizer == "adam":
            return optax.chain(optax.add_decayed_weights(decay), optax.adam(scheduled))
        return optax.adamw(scheduled, weight_decay=decay, mask=_matrices)

    groups = {
        "transformer": method(settings.learning_rate, settings.weight_decay),
        "head": method(settings.learning_rate * settings.head_rate_factor, settings.weight_decay),
        "bias": method(settings.bias_learning_rate, 0.0),
    }
    clip = optax.stateless(functools.partial(_clip, settings.clip_norm)) if settings.clip_norm else optax.identity()
    return optax.chain(clip, optax.partition(groups, functools.partial(path_aware_map, _group)))
