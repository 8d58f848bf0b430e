"""Context models, by the `kind` that a config gives. A model's fields are the config's other keys."""

from erc_jax.context.base import Context, Mixed
from erc_jax.context.none import NoContext

CONTEXTS: dict[str, type[Context]] = {
    "none": NoContext,
}

__all__ = ["CONTEXTS", "Context", "Mixed"]
