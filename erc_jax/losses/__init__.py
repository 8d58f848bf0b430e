"""Losses as pure functions of arrays, for any JAX program. They give a value for each item, and the caller reduces.

Nothing here imports the rest of the package.
"""

from erc_jax.losses.contrastive import cled, virtual_samples
from erc_jax.losses.crf import crf_decode, crf_marginals, crf_negative_log_likelihood
from erc_jax.losses.earth_mover import cumulative_distance, emd
from erc_jax.losses.evidential import concentrations, dirichlet_divergence, dirichlet_multinomial, edl, edl_star
from erc_jax.losses.soft_labels import self_adjusted

__all__ = [
    "cled",
    "concentrations",
    "crf_decode",
    "crf_marginals",
    "crf_negative_log_likelihood",
    "cumulative_distance",
    "dirichlet_divergence",
    "dirichlet_multinomial",
    "edl",
    "edl_star",
    "emd",
    "self_adjusted",
    "virtual_samples",
]
