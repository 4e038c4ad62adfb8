"""One run on several threads. Each makes a block and chooses its arms, then takes its turn at the learner.

A block never leaves the thread that made it, since passing it to another core costs as much as playing it.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..environments.base import Block, Instance
from ..policies.forecast import Forecast, Forecaster

# A thread holds a second block, to make while another's turn is long.
_BLOCKS_A_THREAD = 2


class _Leg(NamedTuple):
    start: int
    stop: int
    forecaster: Forecaster | None
    foreseen: bool


def _make(leg: _Leg, instance: Instance) -> tuple[Block, Forecast | None]:
    block = instance._block(leg.start, leg.stop - leg.start)
    if leg.forecaster and leg.foreseen:
        return block, leg.forecaster.choose(block.sets, leg.start, block.count)
    return block, None


class Relay:
    """Calls `step` on rounds start..stop in order, one call at a time, in blocks of `size()` rounds."""

    def __init__(
        self, start: int, stop: int, size: Callable[[], int], step: Callable[[Block, Forecast | None], None]
    ) -> None:
        self._claimed = self._done = start
        self._stop, self._size, self._step = stop, size, step
        self._turn, self._abandoned = threading.Condition(), False

    def run(
        self, threads: int, instance: Callable[[], Instance], forecaster: Callable[[], Forecaster | None]
    ) -> Generator[int, None, None]:
        """This thread is one of the `threads`. After each of its blocks, yield the rounds played since."""
        reported, legs = self._done, [self._claim(forecaster()) for _ in range(threads * _BLOCKS_A_THREAD)]
        own, *others = [self._play(deque(legs[thread::threads]), instance) for thread in range(threads)]
        with ThreadPoolExecutor(len(others), "fastmnl-relay") as pool:
            try:
                helpers = [pool.submit(deque, turns, maxlen=0) for turns in others]
                for done in own:
                    yield done - reported
                    reported = done
                for helper in helpers:
                    helper.result()
            finally:
                self._abandon()
        if reported < self._stop:
            yield self._stop - reported

    def _claim(self, forecaster: Forecaster | None) -> _Leg:
        """Take the next block. It reads the learner, so no other thread may be having its turn."""
        start, self._claimed = self._claimed, min(self._claimed + self._size(), self._stop)
        return _Leg(
            start, self._claimed, forecaster, forecaster is not None and forecaster.prepare(self._claimed)
        )

    def _play(self, claimed: deque[_Leg], new_instance: Callable[[], Instance]) -> Iterator[int]:
        idle: list[Instance] = []
        made: deque[tuple[_Leg, Instance, Block, Forecast | None]] = deque()
        try:
            while made or claimed:
                if claimed and not (made and made[0][0].start == self._done):
                    if (leg := claimed.popleft()).start < leg.stop:
                        instance = idle.pop() if idle else new_instance()
                        made.append((leg, instance, *_make(leg, instance)))
                    continue
                leg, instance, block, forecast = made.popleft()
                if not self._await_turn(leg.start):
                    return
                self._step(block, forecast)
                claimed.append(self._claim(leg.forecaster))
                idle.append(instance)
                with self._turn:
                    self._done = leg.stop
                    self._turn.notify_all()
                yield leg.stop
        except Exception:
            self._abandon()
            raise

    def _await_turn(self, start: int) -> bool:
        with self._turn:
            self._turn.wait_for(lambda: self._done == start or self._abandoned)
            return not self._abandoned

    def _abandon(self) -> None:
        with self._turn:
            self._abandoned = True
            self._turn.notify_all()
