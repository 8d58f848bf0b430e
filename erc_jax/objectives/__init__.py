"""Heads with their losses and read-outs."""

import pkgutil

from erc_jax.errors import UserError
from erc_jax.objectives.base import Objective
from erc_jax.objectives.cross_entropy import CrossEntropy
from erc_jax.objectives.regression import Regression

OBJECTIVES: dict[str, type[Objective]] = {"cross_entropy": CrossEntropy, "regression": Regression}


def find_objective(kind: str) -> type[Objective]:
    """One of `OBJECTIVES`, or a user's own as `module:Class`."""
    if kind in OBJECTIVES:
        return OBJECTIVES[kind]
    if ":" not in kind:
        raise UserError(f"unknown objective {kind!r}; choose one of {', '.join(OBJECTIVES)}, or give module:Class")
    try:
        found = pkgutil.resolve_name(kind)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"the objective {kind} can't be imported ({error}); is its folder on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, Objective)):
        raise UserError(f"{kind} is not a subclass of erc_jax.objectives.Objective")
    return found
