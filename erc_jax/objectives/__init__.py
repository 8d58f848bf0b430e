"""Heads with their losses and read-outs."""

import pkgutil

from erc_jax.errors import UserError
from erc_jax.objectives.base import Objective
from erc_jax.objectives.best_rq import BestRq
from erc_jax.objectives.cled import Cled
from erc_jax.objectives.crf import Crf
from erc_jax.objectives.cross_entropy import CrossEntropy
from erc_jax.objectives.ensembles import Bagged, McDropout
from erc_jax.objectives.evidential import Evidential, VoteShares
from erc_jax.objectives.prototypes import Prototypes
from erc_jax.objectives.regression import Regression
from erc_jax.objectives.soft_labels import SoftLabels
from erc_jax.objectives.vad import Emd, Rated

OBJECTIVES: dict[str, type[Objective]] = {
    "cross_entropy": CrossEntropy,
    "regression": Regression,
    "cled": Cled,
    "crf": Crf,
    "prototypes": Prototypes,
    "soft_labels": SoftLabels,
    "evidential": Evidential,
    "vote_shares": VoteShares,
    "mc_dropout": McDropout,
    "bagged": Bagged,
    "best_rq": BestRq,
    "emd": Emd,
    "rated": Rated,
}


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
