"""What a training step costs, from the compiler and without running it."""

import math
from typing import Any

import jax

from erc_jax import devices
from erc_jax.layers import product_dtype
from erc_jax.model import learned
from erc_jax.training.trainer import Trainer


def bytes_a_device(tree: Any) -> int:
    """For parameters, or their shapes, as they lie on the mesh."""
    return sum(math.prod(devices.place_of(x).shard_shape(x.shape)) * x.dtype.itemsize for x in jax.tree.leaves(tree))


def footprint(trainer: Trainer) -> dict[str, Any]:
    """docs/scale.md explains the fields."""
    state, compiled = trainer.state_shapes(), trainer.traced_step().lower().compile()
    memory: Any = compiled.memory_analysis()
    costs: Any = compiled.cost_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    return {
        "compiled_for": jax.devices()[0].device_kind,
        "products": product_dtype(trainer.settings.precision),
        "mesh": dict(devices.mesh().shape),
        "steps": trainer.batches.steps,
        "turns_in_the_first_step": trainer.batches.scored(0),
        "trained_parameters": sum(x.size for x in jax.tree.leaves(learned(state.params))),
        "flops_a_step": round(costs["flops"] * devices.mesh().size),
        "bytes_a_device": {
            "parameters_and_optimiser": bytes_a_device(state),
            "scratch": memory.temp_size_in_bytes,
            "total": held + memory.temp_size_in_bytes,
        },
    }
