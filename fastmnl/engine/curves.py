"""Keeping the regret curve."""

from functools import lru_cache

import numpy as np

from ..environments.base import Block
from ..io.archive import Archive, State
from ..kernels.calls import DirectCall
from ..kernels.vector.layout import Floats, Integers, padded
from ..kernels.world.tally import Gains, Tally, add_block, add_gains

_add_block, _add_gains = DirectCall(add_block), DirectCall(add_gains)

_EVEN_MARKS = 500
_MARKS_PER_DECADE = 40


@lru_cache(maxsize=64)
def recorded_rounds(horizon: int, extra: tuple[int, ...] = ()) -> Integers:
    """Rounds that draw a smooth curve on a linear and on a logarithmic axis, with every power of ten."""
    even = np.arange(1, _EVEN_MARKS + 1) * horizon // _EVEN_MARKS
    exponents = np.arange(_MARKS_PER_DECADE * len(str(horizon))) / _MARKS_PER_DECADE
    rounds = np.unique(np.concatenate([even, np.rint(10**exponents), list(extra)]).astype(np.int64))
    return rounds[(rounds >= 1) & (rounds <= horizon)]


def room_for_gains(gains: Gains | None, count: int) -> Gains:
    """These if they can hold so many rounds, or else new ones."""
    if gains and len(gains.regrets) >= count:
        return gains
    return Gains(np.empty(count), np.empty(count), np.empty(padded(count), np.int32))


class Curves:
    """Cumulative regret, uniform play's regret and reward at a bounded set of rounds."""

    def __init__(self, rounds: Integers, payouts: Floats) -> None:
        self.tally = Tally(np.zeros((3, 2)), rounds.copy(), np.zeros((3, len(rounds))))
        self.done = self._mark = 0
        self._payouts = np.array(payouts)

    def add(self, gains: Gains, count: int) -> None:
        self._mark = _add_gains(self.tally, self._mark, self.done, gains, count, self._payouts)
        self.done += count

    def add_block(self, block: Block, chosen: Integers, gains: Gains) -> None:
        """Fill `gains` and add them."""
        self._mark = _add_block(
            self.tally, self._mark, self.done, gains, self._payouts, block.sets.starts, block.truth, chosen
        )
        self.done += block.count

    def state(self) -> State:
        return {"done": self.done, **self.tally._asdict()}

    def restore(self, archive: Archive) -> None:
        horizon = self.tally.rounds[-1]
        rounds = archive.array("rounds", None, dtype=np.int64)
        if not len(rounds) or rounds[-1] != horizon or (np.diff(rounds) <= 0).any():
            raise archive.damaged("rounds")
        self.tally = Tally(archive.array("sums", 3, 2), rounds, archive.array("curves", 3, len(rounds)))
        self.done = archive.count("done", horizon)
        self._mark = int(np.searchsorted(rounds, self.done, side="right"))
