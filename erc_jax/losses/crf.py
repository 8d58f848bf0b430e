"""A linear-chain conditional random field (Lafferty et al. 2001), as in EmotionFlow.

A labelling y scores Σ_t emissions[t, y_t] + transitions[y_{t-1}, y_t]. Each function takes one sequence of steps; use
`jax.vmap` for more. Where `continues` is false a new chain starts, so several chains and padding can lie end to end.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

Emissions = Float[Array, "steps classes"]
Transitions = Float[Array, "classes classes"]  # From the row to the column.
Continues = Bool[Array, " steps"]


def _log_partition(emissions: Emissions, transitions: Transitions, continues: Continues) -> Float[Array, ""]:
    def step(before: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        scores = now[0] + jax.nn.logsumexp(before[:, None] + transitions * now[1], 0)
        total = jax.nn.logsumexp(scores)
        return scores - total, total  # Normalised, so that a long chain loses no precision.

    start = jax.nn.log_softmax(jnp.zeros_like(emissions[0]))
    return jax.lax.scan(step, start, (emissions, jnp.asarray(continues).at[0].set(False)))[1].sum()


def crf_negative_log_likelihood(
    emissions: Emissions,
    transitions: Transitions,
    continues: Continues,
    labels: Int[Array, " steps"],
    known: Bool[Array, " steps"],
) -> Float[Array, ""]:
    """-log p(the labels that are `known`), summed over the chains. The other steps' labels are summed out."""
    allowed = ~known[:, None] | (labels[:, None] == jnp.arange(emissions.shape[-1]))
    both = jnp.stack([emissions, jnp.where(allowed, emissions, -1e30)])
    free, held = jax.vmap(_log_partition, (0, None, None))(both, transitions, continues)
    return free - held


def crf_marginals(emissions: Emissions, transitions: Transitions, continues: Continues) -> Emissions:
    """Each step's probability of each class, given its whole chain."""
    return jax.grad(_log_partition)(emissions, transitions, continues)


def crf_decode(emissions: Emissions, transitions: Transitions, continues: Continues) -> Int[Array, " steps"]:
    """The likeliest labelling, by Viterbi's algorithm."""

    def forward(before: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        paths = before[:, None] + transitions * now[1]
        best = now[0] + paths.max(0)
        return best - best.max(), paths.argmax(0)

    continues = jnp.asarray(continues).at[0].set(False)
    last, origins = jax.lax.scan(forward, jnp.zeros_like(emissions[0]), (emissions, continues))
    return jax.lax.scan(lambda label, origin: (origin[label], label), last.argmax(), origins, reverse=True)[1]
