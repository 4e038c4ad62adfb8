"""One run on several threads. Each makes a block and chooses its arms, then takes its turn at the learner.

A block never leaves the thread that made it, since passing it to another core costs as much as playing it.
"""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..environments.base import Block, Instance
from ..policies.forecast import Forecast, Forecaster


class Runner(NamedTuple):
    """What one thread works with. The instances are equal."""

    instance: Instance
    forecaster: Forecaster | None


class _Leg(NamedTuple):
    start: int
    stop: int
    forecaster: Forecaster | None


class Relay:
    """Calls `step` on rounds start..stop in order, one call at a time, in blocks of `size()` rounds."""

    def __init__(
        self, start: int, stop: int, size: Callable[[], int], step: Callable[[Block, Forecast | None], None]
    ) -> None:
        self._claimed = self._done = start
        self._stop, self._size, self._step = stop, size, step
        self._turn, self._abandoned = threading.Condition(), False

    def run(self, runners: list[Runner]) -> Generator[int, None, None]:
        """The first runner works on this thread. After each of its blocks, yield the rounds played since."""
        reported = self._done
        own, *others = [self._legs(runner, self._claim(runner)) for runner in runners]
        with ThreadPoolExecutor(len(others), "fastmnl-relay") as pool:
            try:
                helpers = [pool.submit(max, legs, default=0) for legs in others]
                for done in own:
                    yield done - reported
                    reported = done
                for helper in helpers:
                    helper.result()
            finally:
                self._abandon()
        if reported < self._stop:
            yield self._stop - reported

    def _claim(self, runner: Runner) -> _Leg:
        """Take the next block. It reads the learner, so no other thread may be having its turn."""
        start, self._claimed = self._claimed, min(self._claimed + self._size(), self._stop)
        foreseen = runner.forecaster is not None and runner.forecaster.prepare(self._claimed)
        return _Leg(start, self._claimed, runner.forecaster if foreseen else None)

    def _legs(self, runner: Runner, leg: _Leg) -> Iterator[int]:
        try:
            while leg.start < leg.stop:
                start, stop, forecaster = leg
                block = runner.instance._block(start, stop - start)
                forecast = forecaster.choose(block.sets, start, block.count) if forecaster else None
                with self._turn:
                    while self._done != start and not self._abandoned:
                        self._turn.wait()
                    if self._abandoned:
                        return
                self._step(block, forecast)
                leg = self._claim(runner)
                with self._turn:
                    self._done = stop
                    self._turn.notify_all()
                yield stop
        except Exception:
            self._abandon()
            raise

    def _abandon(self) -> None:
        with self._turn:
            self._abandoned = True
            self._turn.notify_all()
