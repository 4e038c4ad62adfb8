"""One run: a policy and an environment go into the engine, and a result comes out."""

import threading
from bisect import bisect_right
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from ..analysis.result import Result
from ..engine.curves import recorded_rounds
from ..engine.game import Game
from ..engine.learner import Learner
from ..engine.players import start_learner
from ..engine.policy import Policy
from ..engine.shortcut import shortcut_memory
from ..engine.wrapped import as_core
from ..environments.base import Block, Environment, Instance
from ..inputs import _checks, _limits
from ..io.archive import Archive, State, nested, versions
from .describing import describe_policy
from .recorder import LogRecorder
from .tracks import Tracker

# The interpreter with its libraries is not counted: this is one instance's buffers.
_BLOCK_BYTES = 4_000_000
_BRIEF_ROUNDS = 256


def run_memory(
    policy: Any, instance: Instance, horizon: int, record: str = "summary", delay: int = 0
) -> tuple[int, int]:
    """Estimate the bytes that a run needs while it works, and those that its result keeps."""
    working = max(_BLOCK_BYTES, 32 * instance.n_arms * (instance.problem.dim + 2))
    working += 24 * min(delay, horizon) * (instance.problem.dim + 3)
    if isinstance(policy, Policy):
        working += policy._memory(instance.problem, horizon, instance.n_arms) + shortcut_memory(instance)
    kept = 32 * len(recorded_rounds(horizon))
    if record == "all":
        kept += horizon * LogRecorder.bytes_per_round(instance)
    return working, kept


def check_run(policy: Any, env: Any, horizon: Any, record: Any, delay: Any) -> tuple[int, str, int]:
    """Check the arguments that all ways to run share, and return the last three in their plain types."""
    if not isinstance(env, Environment):
        found = f"the class {env.__name__}" if isinstance(env, type) else type(env).__name__
        raise TypeError(f"env must be a fastmnl environment such as SyntheticEnv(), not {found}")
    horizon, delay = _checks.whole("horizon", horizon), _checks.whole("delay", delay, 0)
    record = _checks.one_of("summary", "all")("record", record)
    instance = env.instance()
    instance._check_horizon(horizon)
    _limits.check_memory(
        sum(run_memory(policy, instance, horizon, record, delay)),
        f"a run of {horizon:,} rounds",
        'shorten the horizon, or avoid record="all" and settings that keep every sample',
    )
    return horizon, record, delay


class Run:
    """A policy in an environment, with arguments that have passed `check_run`."""

    def __init__(
        self,
        policy: Any,
        env: Environment,
        horizon: int,
        seed: int,
        record: str = "summary",
        delay: int = 0,
        track: Any = None,
        brief: bool = False,
    ) -> None:
        """A `brief` run is soon to be stopped, so it begins with a short block."""
        self._policy, self._env, self._delay = policy, env, delay
        self.horizon, self.seed = horizon, _checks.seed("seed", seed)
        instance = env.instance(seed)
        self._learner = learner = start_learner(policy, instance.problem, horizon, self.seed)
        core = as_core(learner, instance.problem)
        if brief:
            core.first_rounds = min(core.first_rounds, _BRIEF_ROUNDS)
        # A started learner has counted other rounds than this run's.
        milestones = core.milestones() if isinstance(policy, Policy) else ()
        self._marks = sorted({min(count + delay, horizon) for count in milestones})
        own_seed = learner.seed if isinstance(learner, Learner) else self.seed
        self._game = game = Game(core, own_seed, instance, horizon, delay, self._marks)
        self._log = LogRecorder(instance, horizon) if record == "all" else None
        if self._log:
            game.watchers.append(self._log.add)
            game.wants_probabilities = True
        self._tracker = Tracker(track, horizon) if track else None
        if self._tracker:
            game.watchers.append(partial(self._measure, self._tracker))
            game.stops = self._tracker.rounds.tolist()

    @property
    def done(self) -> int:
        """The number of rounds played."""
        return self._game.done

    @property
    def resumable(self) -> bool:
        """Whether both the policy and the environment can store their state."""
        return self._game.core.resumable and self._game.instance._resumable

    def warm_up(self) -> None:
        """Compile or load the policy's kernels now, on this thread. It changes nothing."""
        self._game.warm_up()

    def steps(self, n_jobs: int = 1) -> Generator[int, None, None]:
        """Play to the horizon, and yield the number of rounds in each stretch. See `Game.steps`."""
        return self._game.steps(n_jobs)

    def _measure(self, tracker: Tracker, start: int, block: Block, *_: Any) -> None:
        game = self._game
        if game.stops[bisect_right(game.stops, start)] <= game.done:
            tracker.measure(game.done, self._learner, game.instance, block, game.clock.pause())
            game.clock.resume()

    def state(self) -> State:
        """All that a `resumable` run needs to go on."""
        return {
            **self._game.state(),
            **nested("log", self._log.state(self.done) if self._log else {}),
            **nested("tracks", self._tracker.state() if self._tracker else {}),
        }

    def restore(self, archive: Archive) -> None:
        """Take on a stored `state`, in a run that has played no round."""
        self._game.restore(archive)
        if not np.isin(self._marks, self._game.curves.tally.rounds).all():
            raise archive.damaged("tally.rounds")
        if self._log:
            self._log.restore(archive.part("log"), self.done)
        if self._tracker:
            self._tracker.restore(archive.part("tracks"))

    def result(self, described: Mapping[str, Any] | None = None) -> Result:
        """`described` holds the descriptions of the policy and the environment, and digests of their code."""
        described = described or {"policy": describe_policy(self._policy), "env": self._env.describe()}
        core, (_, rounds, curves) = self._game.core, self._game.curves.tally
        marks = np.array(self._marks, np.int64)
        return Result(
            policy=dict(described["policy"]),
            env=dict(described["env"]),
            code=dict(described.get("code", ())),
            horizon=self.horizon,
            seed=self.seed,
            delay=self._delay,
            rounds=rounds,
            regret=curves[0],
            uniform_regret=curves[1],
            reward=curves[2],
            update_rounds=core.update_rounds,
            theta=core.estimate(),
            seconds=self._game.clock.seconds,
            log=self._log.log(self.done) if self._log else None,
            settings=core.settings(),
            tracked=self._tracker.tracked() if self._tracker else None,
            versions=versions(),
            **(core.report(marks, curves[0, rounds.searchsorted(marks)]) if self._marks else {}),
        )


class StopFlag(threading.Event):
    """Tells runs on any thread to stop. `rounds` counts the rounds that they have played."""

    rounds = 0


def play_seeds(setup: Any, seeds: Sequence[int], flag: StopFlag) -> list[Result | Exception | None]:
    """For each seed, the result of its whole run, the error that ended it, or None if it was stopped."""
    return [None if flag.is_set() else _play_seed(setup, seed, flag) for seed in seeds]


def _play_seed(setup: Any, seed: int, flag: StopFlag) -> Result | Exception | None:
    try:
        run: Run = setup.start(seed)
        with closing(run.steps()) as steps:
            for count in steps:
                flag.rounds += count
                if flag.is_set():
                    return None
        return run.result(setup.settings)
    except Exception as error:
        return error
