"""The arrays of each training step, as a function of its number, so that a resumed run is the same run."""

import bisect
import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from erc_jax.context.base import Demands
from erc_jax.devices import own_rows
from erc_jax.errors import UserError
from erc_jax.settings import TrainSettings
from erc_jax.training.curriculum import choose_turns
from erc_jax.training.plan import Need, Spans, plan_epoch
from erc_jax.views.batch import Batch
from erc_jax.views.packing import ladder, power_of_two, round_up
from erc_jax.views.pieces import PieceView
from erc_jax.views.turns import TurnTable, pack_lanes, to_grid

# The backward pass keeps about a megabyte a token for a base-sized transformer.
MOST_TOKENS = 16384
_EDITED = "main, edited"  # No encoder can have this name.


class _Plan(NamedTuple):
    wanted: np.ndarray  # Whether the epoch learns from each turn.
    batches: list[Spans]


def _usual(counts: list[int]) -> int:
    return max(int(np.median(counts)), 1)


class _Layout(NamedTuple):
    rows: dict[str, list[list[int]]]  # Piece numbers.
    lanes: list[list[int]]  # Turn numbers.
    scored: list[int]


class Batches:
    """Steps of `settings.accumulate` batches each, in a few shapes, with every leading axis a multiple of `devices`.

    With a `curriculum`, call `set_difficulty` before each epoch. `edited` gives an epoch's view of edited text. The
    turns to learn from are those `wanted`, by default those with a target.
    """

    def __init__(
        self,
        table: TurnTable,
        views: Mapping[str, PieceView],
        context: Demands,
        settings: TrainSettings,
        seed: int,
        devices: int,
        curriculum: bool = False,
        edited: Callable[[int], PieceView] | None = None,
        wanted: np.ndarray | None = None,
    ) -> None:
        if settings.batch_unit == "rows" and not views:
            raise UserError("no encoder is trained, so train.batch_unit must be turns or conversations, not rows")
        self.table, self._views, self._context = table, views, context
        self._settings, self._seed, self._devices = settings, seed, devices
        self._wanted = table.has_target if wanted is None else wanted
        self._whole = context.reach == "conversation"
        self._plan = functools.lru_cache(1)(self._make_plan)
        self._edited = functools.lru_cache(1)(edited) if edited else None
        self._difficulty = np.zeros(len(table)) if curriculum else None
        self._check_sizes()
        self.epoch_ends: list[int] = []
        self._ranked = False
        for epoch in range(settings.epochs or 30):
            # Only packing makes one epoch longer than another.
            count = len(self._plan(epoch if views or settings.batch_unit != "turns" else 0).batches)
            self.epoch_ends.append(sum(self.epoch_ends[-1:]) + -(-count // settings.accumulate))
            enough = not settings.epochs and epoch >= 2 and self.epoch_ends[-1] >= 200
            if enough or 0 < settings.max_steps <= self.epoch_ends[-1]:
                break
        self.steps = min(self.epoch_ends[-1], settings.max_steps or self.epoch_ends[-1])

        # Smaller batches are padded to the usual shape, and only larger ones get shapes of their own.
        self._usual_steps = round_up(int(np.quantile(np.diff(table.bounds), 0.99)), 8) if self._whole else 32
        sample = [self._layout(spans, 0) for spans in self._plan(0).batches[:512]]
        self._usual_lanes = max(len(layout.lanes) for layout in sample)
        self._usual_rows = {name: _usual([len(x.rows[name]) for x in sample]) for name in sample[0].rows}
        if settings.batch_unit == "rows":
            self._usual_rows[next(iter(views))] = settings.batch_size

    def set_difficulty(self, difficulty: np.ndarray) -> None:
        """Orders the curriculum. An epoch keeps the number of steps that a random half of the turns would take."""
        self._difficulty, self._ranked = difficulty, True
        self._plan.cache_clear()

    def epochs_done(self, steps: int) -> float:
        return float(np.interp(steps, [0, *self.epoch_ends], np.arange(len(self.epoch_ends) + 1)))

    def batch(self, step: int, vectors: Mapping[str, np.ndarray]) -> Batch:
        """A step's batches along a new first axis. `vectors` has a vector a turn from each encoder not trained."""
        epoch, planned = self._planned(step)
        planned += [[]] * (self._settings.accumulate - len(planned))
        layouts = [self._layout(spans, epoch) for spans in planned]

        def size(needed: int, usual: int) -> int:
            return round_up(usual if needed <= usual else ladder(needed), self._devices)

        rows = {name: size(max(len(each.rows[name]) for each in layouts), n) for name, n in self._usual_rows.items()}
        lanes = size(max(len(each.lanes) for each in layouts), self._usual_lanes)
        steps = self._steps(max(len(lane) for each in layouts for lane in each.lanes))
        batches = [self._lay(each, epoch, rows, (lanes, steps), vectors) for each in layouts]
        # Only the number of parties can differ between the batches.
        parties = max(each.turns.party.shape[-1] for each in batches)
        for i, each in enumerate(batches):
            party = np.pad(each.turns.party, ((0, 0), (0, 0), (0, parties - each.turns.party.shape[-1])))
            batches[i] = each._replace(turns=each.turns._replace(party=party))  # type: ignore[arg-type]
        return jax.tree.map(lambda *arrays: np.stack(arrays), *batches)

    def scored(self, step: int) -> int:
        """How many turns a step learns from."""
        epoch, planned = self._planned(step)
        return sum(int(self._plan(epoch).wanted[span].sum()) for spans in planned for span in spans)

    def _planned(self, step: int) -> tuple[int, list[Spans]]:
        epoch, count = bisect.bisect_right(self.epoch_ends, step), self._settings.accumulate
        first = (step - (self.epoch_ends[epoch - 1] if epoch else 0)) * count
        batches = self._plan(epoch).batches
        return epoch, batches[first % len(batches) :][:count]  # A curriculum's epoch may come up short.

    def _make_plan(self, epoch: int) -> _Plan:
        name = next(iter(self._views), "")
        need: Need = "turn" if not self._whole else "neighbours" if self._is_local(name) else "conversation"
        generator = np.random.default_rng([self._seed, epoch])
        wanted = self._wanted
        if self._difficulty is not None:
            progress = epoch / (self._settings.epochs or len(self.epoch_ends)) if self._ranked else 0.5
            wanted = choose_turns(wanted, self._difficulty, progress, generator)
        return _Plan(wanted, plan_epoch(self.table, wanted, self._views.get(name), need, self._settings, generator))

    def _views_of(self, epoch: int) -> Mapping[str, PieceView]:
        return {**self._views, _EDITED: self._edited(epoch)} if self._edited else self._views

    def _is_local(self, name: str) -> bool:
        """Whether the encoder need read only the turns that are scored."""
        return name in self._context.local_inputs and name in self._views and not self._views[name].window_turns

    def _steps(self, longest: int) -> int:
        return self._usual_steps if longest <= self._usual_steps else power_of_two(longest)

    def _layout(self, scored: Spans, epoch: int) -> _Layout:
        turns = [turn for span in scored for turn in span]
        if self._whole:
            seen = self._seen(scored)
            lanes = pack_lanes(seen, self._steps(max(map(len, seen), default=0)))
        else:
            seen, lanes = scored, [turns[i : i + self._usual_steps] for i in range(0, len(turns), self._usual_steps)]
        rows = {}
        for name, view in self._views_of(epoch).items():
            if not self._whole or self._is_local("main" if name == _EDITED else name):
                rows[name] = view.arrange(scored)
            elif name in self._context.speaker_inputs and not view.window_turns:
                rows[name] = view.arrange(self._remembered(seen, turns), tight=True)
            else:
                rows[name] = view.arrange(seen, tight=True)
        wanted = self._plan(epoch).wanted
        return _Layout(rows, lanes, [turn for turn in turns if wanted[turn]])

    def _seen(self, scored: Spans) -> Spans:
        """The turns that the context model reads to score these."""
        seen: dict[int, range] = {}
        for span in sorted(scored, key=lambda span: span.stop):
            whole = self.table.whole(int(self.table.conversation[span.start]))
            seen[whole.start] = whole if self._context.reads_later_turns else range(whole.start, span.stop)
        return list(seen.values())

    def _remembered(self, seen: Spans, scored: list[int]) -> Spans:
        """The turns that come before a scored turn of the same speaker."""
        table = self.table
        last = {(table.conversation[turn], table.speaker[turn]): turn for turn in sorted(scored)}
        turns = (turn for span in seen for turn in span)
        return [range(t, t + 1) for t in turns if t < last.get((table.conversation[t], table.speaker[t]), -1)]

    def _lay(
        self,
        layout: _Layout,
        epoch: int,
        counts: Mapping[str, int],
        shape: tuple[int, int],
        vectors: Mapping[str, np.ndarray],
    ) -> Batch:
        grid = to_grid(layout.lanes, shape)
        cells = grid.ravel()
        order, rows = np.argsort(cells), {}

        def cell_of(turn: np.ndarray) -> np.ndarray:
            return order[np.searchsorted(cells, turn, sorter=order)].astype(np.int32)

        for name, view in self._views_of(epoch).items():
            laid = view.lay(own_rows(layout.rows[name], counts[name]), counts[name])
            rows[name] = laid._replace(turn=np.where(laid.turn >= 0, cell_of(laid.turn), -1))
        turns = self.table.lay(grid, np.array(layout.scored, int), self._context.counts_parties)
        edited = rows.pop(_EDITED, None)
        first: Any = cell_of(grid) if rows and self._settings.balance else None
        return Batch(rows, {name: each[grid] for name, each in vectors.items()}, turns, edited, first)

    def _check_sizes(self) -> None:
        """Refuses a turn, or a conversation that must be encoded whole, whose activations would not fit in memory."""
        for name, view in self._views.items():
            together = self._settings.batch_unit == "conversations" or (self._whole and not self._is_local(name))
            bounds = self.table.bounds if together else range(len(self.table) + 1)
            tokens = view.sizes(list(itertools.starmap(range, itertools.pairwise(bounds))))[:, 0]
            if tokens.max() > MOST_TOKENS:
                turn = self.table.turns[bounds[int(tokens.argmax())]]
                place = f"at line {turn.line} of data.train" if turn.line else f"that begins {turn.text[:30]!r}"
                raise UserError(
                    f"the {'conversation' if together else 'turn'} {place} is {tokens.max()} tokens to the {name} "
                    f"encoder, and training takes at most {MOST_TOKENS} at once; split it, or freeze the encoder"
                )
