"""Instances whose arms come from a finite set: fixed arms, a table's rows, or users crossed with items."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..inputs import _checks, _limits
from ..kernels.calls import DirectCall
from ..kernels.vector.layout import Floats, Integers, Outcomes, lane_matrix, lane_vector
from ..kernels.world.catalog import Catalog, Lottery, Offers, draw_offers, write_sets
from ..kernels.world.known import PIECE, Known, play_offers, work_out
from ..kernels.world.tally import Gains
from ..kernels.world.truth import Model
from ..problem import Problem
from ..support.streams import Purpose, Stream
from .base import BLOCK_NUMBERS, Block, Instance

_draw_offers, _write_sets = DirectCall(draw_offers), DirectCall(write_sets)
_work_out, _play_offers = DirectCall(work_out), DirectCall(play_offers)
_NO_OFFERS = Offers(np.empty(0, np.int64), np.empty((0, 0), np.int64))


def _for_kernels(array: Floats) -> Floats:
    """A view of the one array type that the kernels are compiled for, whose shape no user can change."""
    return _checks.floats("arms", array, fresh=False)


class FiniteInstance(Instance):
    """Each round draws a user by `shares`, and offers all items or `n_drawn` of them."""

    _offers, _uniforms = _NO_OFFERS, np.empty(0)
    _known: tuple[Floats, Known] | None = None  # with the parameter that it holds for

    def __init__(
        self,
        problem: Problem,
        theta: Floats,
        seed: int,
        items: Floats,
        n_drawn: int = 0,
        users: Floats | None = None,
        shares: Floats | None = None,
        replace: bool = True,
    ) -> None:
        super().__init__(problem, theta, n_drawn or len(items), Stream(seed, Purpose.OUTCOMES))
        item_lanes = np.zeros((0, 0))
        if not n_drawn:
            item_lanes = lane_matrix(items.shape[1], len(items))
            item_lanes[:, : len(items)] = items.T
        users = np.ones((1, 1)) if users is None else users
        if users.shape[1] * items.shape[1] != problem.dim:
            raise ValueError("the environment's arrays have changed their shapes")
        self._catalog = Catalog(_for_kernels(users), _for_kernels(items), item_lanes)
        shares = _for_kernels(np.ones(1) if shares is None else shares)
        steps = 2 << len(shares).bit_length()
        self._lottery = Lottery(
            Stream(seed, Purpose.USERS).key,
            shares,
            np.searchsorted(shares, np.arange(steps) / steps, side="right").astype(np.int64),
            Stream(seed, Purpose.ARMS).key,
            np.arange(len(items) if n_drawn and not replace else 0, dtype=np.int64),
        )
        self._n_drawn = n_drawn

    def __getstate__(self) -> dict[str, Any]:
        # Threads play copies, and a draw shuffles the deck in place.
        lottery = self._lottery._replace(deck=np.arange(len(self._lottery.deck), dtype=np.int64))
        return {
            **super().__getstate__(),
            "_offers": _NO_OFFERS,
            "_uniforms": np.empty(0),
            "_lottery": lottery,
        }

    def _draw(self, start: int, count: int) -> Offers:
        if len(self._offers.users) < count:
            self._offers = Offers(np.zeros(count, np.int64), np.zeros((count, self._n_drawn), np.int64))
            self._uniforms = lane_vector(count * max(self._n_drawn, 1))
        _draw_offers(self._lottery, len(self._catalog.items), start, count, self._uniforms, self._offers)
        return self._offers

    def _row_numbers(self, count: int) -> tuple[Outcomes, Outcomes | None]:
        """The users of the first `count` rounds, and their items unless all are offered."""
        users, items = np.empty(count, np.int32), np.empty((count, self._n_drawn), np.int32)
        step = max(BLOCK_NUMBERS // (1 + self._n_drawn), 1)
        for at in range(0, count, step):
            size = min(step, count - at)
            users[at : at + size], items[at : at + size] = (rows[:size] for rows in self._draw(at, size))
        return users, items if self._n_drawn else None

    def _fill(self, start: int, block: Block, model: Model) -> None:
        _write_sets(self._catalog, self._draw(start, block.count), 0, block.count, block.sets.features)
        self._reveal(start, block, model)

    def _theta_span(self, t: int) -> range:
        """The rounds that have the parameter of round t."""
        later = bisect_right(self._theta_rounds, t)
        return range(*[*self._theta_rounds[later - 1 : later + 1], _limits.MAX_HORIZON][:2])

    def _play(self, start: int, chosen: Integers, samples: Floats, offset: int, gains: Gains) -> None:
        """Play rounds of the last `_draw`, within one `_theta_span`. See `play_offers`."""
        model, catalog = self._model(bisect_right(self._theta_rounds, start) - 1), self._catalog
        if self._known is None or self._known[0] is not model.theta:
            n_users, self._known = len(catalog.users), None
            known = Known(lane_vector(n_users * len(catalog.items)), np.empty(n_users), np.empty(n_users))
            _work_out(model, catalog, lane_matrix(self._facts.dim, PIECE), known)
            self._known = model.theta, known
        known, scratch = self._known[1], self._uniforms
        _play_offers(model, catalog, known, self._offers, start, chosen, samples, offset, scratch, gains)

    def _all_logits(self, theta: Floats) -> Iterator[Floats]:
        users, items, _ = self._catalog
        users = users[np.diff(self._lottery.shares, prepend=0.0) > 0]
        blocks = theta.reshape(len(theta), users.shape[1], items.shape[1])
        step = max(BLOCK_NUMBERS // (len(theta) * max(items.shape)), 1)
        for first in range(0, len(users), step):
            yield (items @ np.einsum("up,kpq->uqk", users[first : first + step], blocks)).reshape(
                -1, len(theta)
            )
