"""Runs an encoder over any number of turns, exactly, in linear time and at a few compiled shapes."""

import itertools
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Array, Float

from erc_jax import devices
from erc_jax.encoders.text import TextEncoder
from erc_jax.encoders.transformer import Cache
from erc_jax.layers import rounded_kernels
from erc_jax.model import WordEncoder
from erc_jax.settings import TextSettings
from erc_jax.trees import Tree
from erc_jax.views.packing import power_of_two, round_up
from erc_jax.views.text import TextRows, TextView
from erc_jax.views.tokenizer import Tokenizer
from erc_jax.views.turns import TurnTable

# A CPU gains nothing from more, and its caches hold this many tokens' activations.
_TOKENS_AT_ONCE = {"cpu": 512, "accelerator": 16384}
Lane = list[list[int]]  # Rows of piece numbers, read one after another.


@jax.jit(static_argnums=0)
def encode(module: WordEncoder, params: Tree, rows: TextRows, cache: list[Cache] | None) -> tuple[Array, list[Cache]]:
    """The pieces' vectors, and the cache after these rows."""
    return module.apply({"params": params}, rows, cache)  # type: ignore[return-value]


class TurnEncoder:
    """An encoder with its weights, which gives each turn of a table a vector."""

    def __init__(
        self, module: WordEncoder, params: Tree, tokenizer: Tokenizer, settings: TextSettings, batch_rows: int = 0
    ) -> None:
        self.module, self.tokenizer, self.settings, self._batch_rows = module, tokenizer, settings, batch_rows
        self.params = devices.spread(
            rounded_kernels(params, module.dtype) if isinstance(module, TextEncoder) else params
        )

    def __call__(self, table: TurnTable, only: np.ndarray | None = None) -> Float[np.ndarray, "turns width"]:
        """If `only` says which turns are needed, others may be left as zeros."""
        view = TextView(table, self.tokenizer, self.settings)
        sums, counts = np.zeros((len(table), self.module.width), np.float32), np.zeros((len(table), 1), np.float32)
        spans = table.spans
        if only is not None and view.window_turns:
            spans = [range(span.start, last[-1] + 1) for span in spans if (last := [t for t in span if only[t]])]
        elif only is not None:
            spans = [range(turn, turn + 1) for turn in np.flatnonzero(only)]
        # One call is kept in flight, so that the host lays out rows while the device works.
        for (turn, vectors), _ in itertools.pairwise(itertools.chain(self._calls(spans, view), [(None, None)])):
            assert turn is not None
            real = turn >= 0
            np.add.at(sums, turn[real], devices.fetch(vectors)[real])
            np.add.at(counts, turn[real], 1)
        return sums / np.maximum(counts, 1)

    def _calls(self, spans: list[range], view: TextView) -> Iterator[tuple[Array, Array]]:
        tokens = _TOKENS_AT_ONCE.get(jax.default_backend(), _TOKENS_AT_ONCE["accelerator"])
        most = self._batch_rows or max(tokens // view.row_tokens, 1) * devices.mesh().size
        # The cache doubles attention's cost, so only the conversations that overflow a row are given one.
        short: list[range] = []
        long: list[range] = []
        for span in spans:
            (long if view.window_turns and not view.fits(span) else short).append(span)
        if short:
            rows = view.arrange(short, tight=True)
            yield from self._read(view, [rows[i::most] for i in range(min(most, len(rows)))], most, cached=False)
        if long:
            yield from self._read(view, _streams(view, long, most), most, cached=True)

    def _read(self, view: TextView, lanes: Sequence[Lane], most: int, cached: bool) -> Iterator[tuple[Array, Array]]:
        count, cache = round_up(min(power_of_two(len(lanes)), most), devices.mesh().size), None
        if cached:
            assert isinstance(self.module, TextEncoder)
            cache = devices.shard(self.module.empty_cache(count, view.window_tokens))
        for call in itertools.zip_longest(*lanes, fillvalue=()):
            laid = view.lay(call, count, cached)
            vectors, cache = encode(self.module, self.params, devices.shard(laid), cache)
            yield laid.turn, vectors


def _streams(view: TextView, conversations: list[range], most: int) -> list[Lane]:
    """Shares whole conversations among lanes of about equal length."""
    tokens = view.sizes(conversations)[:, 0]
    count = min(most, int(tokens.sum() // tokens.max()))
    lane = (np.cumsum(tokens) - tokens / 2) * count // tokens.sum()
    shares = itertools.groupby(range(len(conversations)), lane.__getitem__)
    return [list(view.runs(conversations[i] for i in share)) for _, share in shares]
