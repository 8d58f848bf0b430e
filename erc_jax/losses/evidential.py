"""Evidential learning (Sensoy et al. 2018), from one label or from raters' votes (Wu et al. 2024).

A network's outputs become the parameters α ≥ 1 of a Dirichlet. With S = Σ α_k, it predicts the shares p = α / S, with
the uncertainty u = K / S. `votes` are counts n_k of any total M, and ȳ = n / M. A label is one vote.

    alpha = concentrations(logits)
    loss = edl_star(alpha, votes, strength=0.2, regulariser="r2").mean()
"""

from typing import Literal

import jax
import jax.numpy as jnp
from jax.scipy.special import digamma, gammaln, xlogy
from jaxtyping import Array, Float, Int

Evidence = Literal["relu", "softplus", "exponential"]
ByClass = Float[Array, "*items classes"]
_LARGEST_EXPONENT = 30.0
_STIRLING_FROM = 10.0


def concentrations(logits: ByClass, evidence: Evidence = "relu") -> ByClass:
    """α = evidence(logits) + 1. Past e³⁰ the exponential goes on as its tangent, so it never overflows."""
    if evidence == "exponential":
        capped = jnp.minimum(logits, _LARGEST_EXPONENT)
        return jnp.exp(capped) * (1 + logits - capped) + 1
    return {"relu": jax.nn.relu, "softplus": jax.nn.softplus}[evidence](logits) + 1


def _stirling_rest(x: Array) -> Array:
    """ln Γ(x) - ((x - ½) ln x - x + ½ ln 2π). Formulas written with it lose nothing when large terms cancel."""
    small, inverse = jnp.minimum(x, _STIRLING_FROM), 1 / jnp.maximum(x, _STIRLING_FROM)
    direct = gammaln(small) - (small - 0.5) * jnp.log(small) + small - 0.5 * jnp.log(2 * jnp.pi)
    return jnp.where(x < _STIRLING_FROM, direct, inverse / 12 - inverse**3 / 360)


def _digamma_rest(x: Array) -> Array:
    """x (ψ(x) - ln x), which tends to -½."""
    small, inverse = jnp.minimum(x, _STIRLING_FROM), 1 / jnp.maximum(x, _STIRLING_FROM)
    return jnp.where(
        x < _STIRLING_FROM, small * (digamma(small) - jnp.log(small)), -0.5 - inverse / 12 + inverse**3 / 120
    )


def dirichlet_divergence(alpha: ByClass) -> Float[Array, "*items"]:
    """D(α) = KL(Dir(α) ‖ Dir(1)) = ln Γ(S) - ln Γ(K) - Σ ln Γ(α_k) + Σ (α_k - 1)(ψ(α_k) - ψ(S))."""

    def part(x: Array, less: int) -> Array:
        # (x - less) ψ(x) - ln Γ(x) - x. The last terms cancel between the classes and their sum.
        rest = (1 - less / x) * _digamma_rest(x) - _stirling_rest(x)
        return (0.5 - less) * jnp.log(x) - 0.5 * jnp.log(2 * jnp.pi) + rest

    classes = alpha.shape[-1]
    return part(alpha, 1).sum(-1) - part(alpha.sum(-1), classes) - gammaln(float(classes))


def _log_shares(alpha: ByClass) -> ByClass:
    return jnp.log(alpha) - jnp.log(alpha.sum(-1, keepdims=True))


def edl(alpha: ByClass, labels: Int[Array, "*items"], strength: float) -> Float[Array, "*items"]:
    """EDL: -ln p_y + λ D(α with α_y set to 1), which penalises evidence for the wrong classes. `strength` is λ."""
    true = labels[..., None] == jnp.arange(alpha.shape[-1])
    return -jnp.sum(true * _log_shares(alpha), -1) + strength * dirichlet_divergence(jnp.where(true, 1, alpha))


def edl_star(
    alpha: ByClass, votes: ByClass, strength: float, regulariser: Literal["r1", "r2"] = "r2", exact: bool = False
) -> Float[Array, "*items"]:
    """EDL*: -Σ n_k ln p_k + λ R, with R1 = D(ȳ + (1 - ȳ) α) or R2 = KL(ȳ ‖ p). An item with no votes gives 0.

    The first term is the votes' marginal likelihood only for one vote. `exact` makes it `dirichlet_multinomial`.
    """
    total, log_shares = votes.sum(-1, keepdims=True), _log_shares(alpha)
    voted = votes / jnp.where(total > 0, total, 1)
    if regulariser == "r1":
        penalty = dirichlet_divergence(voted + (1 - voted) * alpha) * (total[..., 0] > 0)
    elif regulariser == "r2":
        penalty = jnp.sum(xlogy(voted, voted) - voted * log_shares, -1)
    else:
        raise ValueError(f"the regulariser is r1 or r2, not {regulariser!r}")
    return (dirichlet_multinomial(alpha, votes) if exact else -jnp.sum(votes * log_shares, -1)) + strength * penalty


def dirichlet_multinomial(alpha: ByClass, votes: ByClass) -> Float[Array, "*items"]:
    """-ln p(the votes, in a given order | α) = ln Γ(S + M) - ln Γ(S) - Σ (ln Γ(α_k + n_k) - ln Γ(α_k))."""

    def rise(x: Array, n: Array) -> Array:
        # ln Γ(x + n) - ln Γ(x) + n. The last terms cancel.
        return (x - 0.5) * jnp.log1p(n / x) + n * jnp.log(x + n) + _stirling_rest(x + n) - _stirling_rest(x)

    return rise(alpha.sum(-1), votes.sum(-1)) - rise(alpha, votes).sum(-1)
