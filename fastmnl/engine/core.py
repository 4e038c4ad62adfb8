"""The protocol between the engine and an algorithm. docs/contributing.md shows how the parts meet."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..errors import PrecisionError
from ..io.archive import Archive, State
from ..kernels.held import Held
from ..kernels.play.loop import Loop
from ..kernels.status import NOT_CONVERGED, SINGULAR
from ..kernels.vector.layout import ArmSets, Floats, Integers, Plays
from ..problem import Problem
from ..support.interrupts import Aside
from .feed import NO_SUMMARIES, Feed

logger = logging.getLogger("fastmnl")

# Runs tasks on the threads that a run has, and returns when all are done.
Share = Callable[[Sequence[Callable[[], None]]], None]

# From this many parameters on, a single policy update can take seconds.
_SLOW_SIZE = 1000
_FAULTS = SINGULAR | NOT_CONVERGED


class Actor(ABC):
    """What a policy plays until its next update. It never changes, so any thread may use it."""

    @abstractmethod
    def workspace(self, most_arms: int) -> Any:
        """One thread's scratch space for the other methods."""

    @abstractmethod
    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: Any) -> Any:
        """Choose rounds as the core would. What this returns goes to `Core.adopt`."""

    def summarise(self, samples: Floats, count: int, n_samples: int, work: Any) -> Floats:
        """Do a part of the learning ahead, for `count` samples that follow the first `n_samples`."""
        return NO_SUMMARIES


class Core(ABC):
    """The state of one algorithm. It checks no input, and sees arms divided by `arm_scale`.

    A subclass gives `loop` and `loop_state`, and extends `state` and `restore`. With the methods
    `bounds(sets)`, `interval(sets)`, `information()` or `refit(radius)`, its learner has them too.
    """

    loop: Loop  # see kernels.play.loop
    draws_per_round = 1
    epsilon = 0.0  # above 0, it takes one more draw
    updates_every_round = False
    gives_probabilities = True
    resumable = True
    shown: ClassVar[tuple[str, ...]] = ()  # more attributes that its learner shows
    first_rounds = 1 << 20  # so many rounds are surely played in a moment
    fixed_rounds = 0  # if its results depend on where blocks end, their length

    def __init__(self, name: str, problem: Problem) -> None:
        self.name, self.problem, self.arm_scale = name, problem, problem.arm_bound
        self.rewards = problem.rewards.copy()
        self.theta = np.zeros((problem.n_outcomes, problem.dim))  # for the scaled arms
        self.n_selected = self.n_samples = 0
        self._update_rounds: list[int] = []
        self._aside: Aside | None = None
        self._held = Held(None, bytearray())

    @abstractmethod
    def loop_state(self, most_arms: int, n_samples: int) -> Any:
        """The loop's state, with room for rounds of that many arms and for that many more samples."""

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        """Learn what is due, and play at least one of the rounds first..stop. Return the next round."""
        state = self.loop_state(most_arms, feed.written - feed.taken + stop - first)
        if state is not self._held.value:
            self._held = Held(state, bytearray())
        if not self.is_slow():
            return self._run_loop(sets, plays, first, stop, feed)
        return self.interruptibly(partial(self._run_loop, sets, plays, first, stop, feed))

    def _run_loop(self, sets: ArmSets, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        offset = feed.written - first
        end, taken, n_updates, status = self.loop(
            self._held, self.n_samples, sets, plays, first, stop, feed.tape, offset, feed.taken, feed.delay
        )
        self.n_selected += end - first
        self.n_samples += taken - feed.taken
        feed.written, feed.taken = offset + end, taken
        if n_updates:
            self.note_updates(feed.tape.updates[:n_updates].tolist())
        if status & _FAULTS:
            check_status(status)
        return end

    def is_slow(self) -> bool:
        """Whether one sample can keep a kernel busy for so long that Ctrl-C would seem to be ignored."""
        return self.theta.size >= _SLOW_SIZE

    def interruptibly(self, work: Callable[[], Any]) -> Any:
        """Do the work on another thread. After a Ctrl-C it goes on there, and `settle` waits for it."""
        self._aside = Aside(work)
        return self._aside.result()

    def settle(self) -> None:
        if self._aside is not None:
            self._aside.join()

    def note_updates(self, n_samples: list[int]) -> None:
        if not self.updates_every_round:
            if logger.isEnabledFor(logging.DEBUG):
                for number, count in enumerate(n_samples, self.n_updates + 1):
                    logger.debug("%s: policy update %d after %d samples", self.name, number, count)
            self._update_rounds += n_samples

    @property
    def update_rounds(self) -> Sequence[int]:
        return range(1, self.n_samples + 1) if self.updates_every_round else list(self._update_rounds)

    @property
    def n_updates(self) -> int:
        return self.n_samples if self.updates_every_round else len(self._update_rounds)

    def estimate(self) -> Floats | None:
        """Theta, for the arms as they are offered."""
        return self.theta / self.arm_scale

    def lasts(self) -> int:
        """About how many more samples the policy will last; 0 without an actor.

        If choosing changes the state, it must be no guess.
        """
        return 0

    def actor(self) -> Actor:
        """The present policy. It is asked for only while `lasts` is above 0, and is void after an update."""
        raise NotImplementedError

    def adopt(self, sets: ArmSets, count: int, note: Any) -> None:  # noqa: B027
        """Take note of the first `count` rounds, which the present actor has chosen."""

    def use_threads(self, share: Share | None) -> None:  # noqa: B027
        """Hear how a large update may be split between threads, or that it no longer may."""

    def milestones(self) -> Sequence[int]:
        """The numbers of samples at which `report` wants to know the regret."""
        return ()

    def report(self, rounds: Integers, regrets: Floats) -> dict[str, Any]:
        """More fields of a `Result`, from the rounds of the milestones and the regret until each."""
        return {}

    def settings(self) -> dict[str, Any]:
        """The constants in force, as JSON values."""
        return {}

    def state(self) -> State:
        return {
            "theta": self.theta,
            "n_selected": self.n_selected,
            "n_samples": self.n_samples,
            "update_rounds": np.array(self._update_rounds, np.int64),
        }

    def restore(self, archive: Archive) -> None:
        """Take on a stored `state`. Check all of it, since kernels check nothing."""
        archive.fill("theta", self.theta)
        self.n_selected, self.n_samples = (archive.count(name, 2**61) for name in ("n_selected", "n_samples"))
        self._update_rounds = archive.array("update_rounds", None, dtype=np.int64).tolist()


def check_status(status: int) -> None:
    """Act on what a kernel has reported."""
    if status & SINGULAR:
        raise PrecisionError
    if status & NOT_CONVERGED:
        logger.warning("a refit stopped before it converged; a larger `regularization` helps")
