"""A core against an instance, block by block, and their state between two blocks."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, TypeAlias

import numpy as np

from ..environments.base import Block, Instance
from ..io.archive import Archive, State, nested
from ..kernels.vector.layout import Floats, Integers, equal_sets, lane_vector
from ..kernels.world.tally import Gains
from .core import Core
from .curves import Curves, recorded_rounds, room_for_gains
from .dealer import NO_OUTCOMES, NOT_WANTED, Dealer, Pace
from .feed import Feed
from .forecast import Forecast
from .scheduler import Scheduler
from .shortcut import Shortcut
from .stopwatch import Stopwatch

# Sees each stretch after it was played: (its first round, its block, the choices, each arm's chance, gains).
# Rounds of a finite set may come without a block, but never the last round before one of the game's `stops`.
Watcher: TypeAlias = Callable[[int, Any, Integers, Floats, Gains], None]

# From this round on, several blocks make one stretch. That spares the Python between two stretches.
_LONG_RUN = 100_000


class Game:
    """Plays `horizon` rounds.

    Attributes
    ----------
    watchers : are told of every block, in order.
    wants_probabilities : whether they need each arm's chance.
    stops : increasing rounds at which a block ends, unless that could change the core's results.
    """

    def __init__(
        self, core: Core, seed: int, instance: Instance, horizon: int, delay: int, marks: Sequence[int] = ()
    ) -> None:
        """`seed` is that of the core's draws, and `marks` are more rounds at which to record the curves."""
        self.core, self.seed, self.instance, self.horizon = core, seed, instance, horizon
        self.delay = min(delay, horizon)
        self.curves = Curves(recorded_rounds(horizon, tuple(marks)), instance.payouts)
        self.watchers: list[Watcher] = []
        self.wants_probabilities = False
        self.stops: Sequence[int] = ()
        self.selected_before, self.learnt_before = core.n_selected, core.n_samples
        self._dealer, self._feed = Dealer(core, seed), Feed(instance.problem.dim, self.delay)
        self._pace = Pace(core, instance.n_arms)
        self._shortcut = Shortcut.of(core, instance, self._dealer, horizon)
        self._gains: Gains | None = None
        self.clock = Stopwatch()

    @property
    def done(self) -> int:
        """The number of rounds played."""
        return self.curves.done

    def steps(self, n_jobs: int) -> Generator[int, None, None]:
        """Play to the horizon, and yield the number of rounds in each stretch.

        On one thread, the state is whole at each yield.
        """
        # With a shortcut, nearly all the work is the learner's, which other threads cannot do ahead.
        if n_jobs > 1 and self.core.draws_per_round and self.instance._random_access and not self._shortcut:
            stretches = Scheduler(self).run(n_jobs)
        else:
            stretches = self._blocks()
        clock, noted = self.clock, self.clock.seconds
        with closing(stretches):
            clock.resume()
            for count in stretches:
                before, noted = noted, clock.pause()
                self._pace.note(count, noted - before)
                yield count
                clock.resume()
            clock.pause()

    def _blocks(self) -> Generator[int, None, None]:
        curves, instance, shortcut = self.curves, self.instance, self._shortcut
        while (start := curves.done) < self.horizon:
            more = min(self._pace.rounds // 2, start // 2) if start >= _LONG_RUN else 0
            while (done := curves.done) <= start + more and done < self.horizon:
                if not (shortcut and self._take_shortcut(shortcut, done)):
                    self.take(instance._block(done, self.block_end(done) - done), None)
            yield done - start
        instance._finish()

    def _take_shortcut(self, shortcut: Shortcut, start: int) -> bool:
        stop = self.stops[bisect_right(self.stops, start)] - 1 if len(self.stops) else self.horizon
        count = shortcut.rounds(start, min(stop, start + self._pace.rounds), self.wants_probabilities)
        if count:
            gains = self._gains = room_for_gains(self._gains, count)
            plays = shortcut.play(start, count, self._feed, gains, self.wants_probabilities)
            self.curves.add(gains, len(plays.chosen))
            for watcher in self.watchers:
                watcher(start, None, plays.chosen, plays.probabilities, gains)
        return count > 0

    def block_end(self, start: int) -> int:
        """Where the block from round `start` ends at the latest."""
        end = min(start + self._pace.rounds, start + self.instance._block_rounds, self.horizon)
        if len(self.stops) and not self.core.fixed_rounds:
            return min(end, self.stops[bisect_right(self.stops, start)])
        return end

    def take(self, block: Block, forecast: Forecast | None) -> None:
        """The part of a block's work that cannot begin before the earlier blocks are done."""
        core, count, start = self.core, block.count, self.curves.done
        if forecast and forecast.n_updates == core.n_updates:
            sets, plays, feed, first = forecast.sets, forecast.plays, forecast.feed, count
            core.adopt(sets, count, forecast.note)
            core.n_selected += count
        else:
            sets, feed, first = self._dealer.scaled(block.sets), self._feed, 0
            chances = lane_vector(sets.starts[count]) if self.wants_probabilities else NOT_WANTED
            plays = self._dealer.plays(
                core.n_selected, block.truth.outcomes, np.empty(count, np.int64), chances
            )
            feed.make_room(count)
        while (first := core.play(sets, block.most_arms, plays, first, count, feed)) < count:
            pass
        self.instance._observe(block, plays.chosen)
        if forecast and forecast.n_updates == core.n_updates:
            self.curves.add(gains := forecast.gains, count)
        else:
            gains = self._gains = room_for_gains(self._gains, count)
            self.curves.add_block(block, plays.chosen, gains)
        for watcher in self.watchers:
            watcher(start, block, plays.chosen, plays.probabilities, gains)

    def warm_up(self) -> None:
        """Compile or load the core's loop, by playing no round."""
        plays = self._dealer.plays(0, NO_OUTCOMES, np.zeros(0, np.int64), NOT_WANTED)
        sets = equal_sets(self.instance.problem.dim, 1, 1)
        self.core.play(sets, self.instance.n_arms, plays, 0, 0, self._feed)

    def state(self) -> State:
        return {
            **nested("learner", self.core.state()),
            **nested("tally", self.curves.state()),
            **nested("env", self.instance._state()),
            **self._feed.state(),
            "seconds": self.clock.seconds,
        }

    def restore(self, archive: Archive) -> None:
        """Take on a stored `state`, in a game that has played no round."""
        core = self.core
        core.restore(archive.part("learner"))
        self.curves.restore(archive.part("tally"))
        waiting = min(self.done, self.delay)
        counts = core.n_selected - self.selected_before, core.n_samples - self.learnt_before + waiting
        if counts != (self.done, self.done):
            raise archive.damaged("tally.done")
        self._feed.restore(archive, waiting, core.problem.n_outcomes)
        self.instance._restore(archive.part("env"), self.done)
        self.clock = Stopwatch(archive.number("seconds"))
