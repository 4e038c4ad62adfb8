"""The public face of every built-in algorithm: it checks all input, and passes it to a core."""

import copy
import io
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, final

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import _checks
from ..inputs._frames import Columns
from ..io.archive import Archive, PathLike, atomic_write, read_archive, write_archive
from ..kernels.vector.layout import ArmSets, Floats, Integers, Outcomes, equal_sets, lane_matrix, lane_vector
from ..problem import Problem, arm_rows, feedback_rows, load_checked_arms
from .core import Core
from .dealer import NO_OUTCOMES, NOT_WANTED, Dealer, Pace
from .feed import NEVER, Feed

_DEALT_ROUNDS = 64
_FLOAT, _WHOLE = np.dtype(np.float64), {int, np.int64, np.int32}


def _where(able: Callable[[Core], bool]) -> Callable[[Any], Any]:
    """Make a method that a learner has only if its core is able, so that `hasattr` tells."""

    def decorate(method: Any) -> Any:
        def bind(learner: "Learner") -> Any:
            if not able(learner._core):
                raise AttributeError
            return method.__get__(learner)

        return property(bind, doc=method.__doc__)

    return decorate


class _Desk:
    """The buffers of play round by round, which a learner in a simulation never needs.

    `plays` holds the draws of the rounds from `first` on, and `in_turn` offers the arms as one of those.
    """

    def __init__(self, core: Core, seed: int) -> None:
        dim = core.problem.dim
        self.dealer, self._own_dealer = Dealer(core, seed), Dealer(core, seed)
        self.offered, self.room, self.chosen = equal_sets(dim, 1, 1), 1, np.zeros(_DEALT_ROUNDS, np.int64)
        self.shape, self.in_turn = (
            (1, dim),
            ArmSets(self.offered.features, np.zeros(_DEALT_ROUNDS + 1, np.int64)),
        )
        self.unanswered, self.answers = Feed(dim, NEVER), Feed(dim)
        self.answers.make_room(1)
        self.deal(core.n_selected)

    def deal(self, n_selected: int) -> None:
        self.first, self.plays = (
            n_selected,
            self._own_dealer.plays(n_selected, NO_OUTCOMES, self.chosen, NOT_WANTED),
        )

    def expect(self, n_arms: int) -> None:
        self.shape = n_arms, self.shape[1]
        if n_arms > self.room:
            self.offered, self.room = equal_sets(self.shape[1], n_arms, 1), n_arms
            self.in_turn = self.in_turn._replace(features=self.offered.features)
        self.offered.starts[1] = n_arms


@final
class Learner:
    """A policy at work: `select` an arm, then `update` with its outcome, at once or later.

    Threads may share one: their calls take turns.
    """

    __slots__ = ("__weakref__", "_columns", "_core", "_desk", "_horizon", "_lock", "_policy", "_seed")

    def __init__(self, policy: Any, horizon: int | None, seed: int, core: Core) -> None:
        self._policy, self._horizon, self._seed, self._core = policy, horizon, seed, core
        self._lock, self._columns = threading.RLock(), Columns(count=core.problem.dim)
        self._desk: _Desk | None = None

    def __repr__(self) -> str:
        return f"<{self._core.name} learner: {self.n_samples} samples, {self.n_updates} updates>"

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._core.shown:
            return getattr(self._core, name)
        raise AttributeError(f"this learner has no attribute {name!r}")

    def __dir__(self) -> Iterator[str]:
        return (name for name in (*super().__dir__(), *self._core.shown) if hasattr(self, name))

    policy = property(lambda self: self._policy, doc="The settings that it was started with.")
    problem = property(lambda self: self._core.problem, doc="What it was told of the bandit.")
    horizon = property(lambda self: self._horizon, doc="The horizon that it was told, or None.")
    seed = property(lambda self: self._seed, doc="The seed of its own random draws.")
    n_samples = property(lambda self: self._core.n_samples, doc="The number of outcomes seen.")
    n_updates = property(lambda self: self._core.n_updates, doc="The number of policy updates.")

    @property
    def theta(self) -> Any:
        """A copy of the estimate that the policy acts on, (K, d)."""
        with self._lock:
            return self._core.estimate()

    @property
    def update_rounds(self) -> Sequence[int]:
        """The number of samples seen at each policy update; a range if that is every round."""
        return self._core.update_rounds

    @property
    def settings(self) -> dict[str, Any]:
        """The constants in force, with a preset's and "auto" ones worked out. It is a copy."""
        return self._core.settings()

    @_where(lambda core: hasattr(core, "information"))  # type: ignore[prop-decorator]
    @property
    def information(self) -> Floats:
        """A copy of the H that the policy acts on, (Kd, Kd), for the rows of `theta` laid end to end."""
        with self._lock:
            self._core.settle()
            return self._core.information() * self._core.arm_scale**2  # type: ignore[attr-defined]

    def select(self, arms: ArrayLike) -> int:
        """The index of the arm to play among the rows of `arms`, (N, d)."""
        with self._lock:
            core, desk = self._core, self._offer(arms)
            if not 0 <= (at := core.n_selected - desk.first) < _DEALT_ROUNDS:
                desk.deal(core.n_selected)
                at = 0
            starts, feed = desk.in_turn.starts, desk.unanswered
            starts[at], starts[at + 1], feed.taken, feed.written = 0, desk.shape[0], 0, 0
            while core.play(desk.in_turn, desk.room, desk.plays, at, at + 1, feed) == at:
                pass  # The core has stopped to make room.
            return desk.chosen.item(at)

    def select_many(self, arm_sets: ArrayLike) -> Integers:
        """What n calls of `select` would give, (n,), for an array (n, N, d) or a list of sets (N, d)."""
        return self._choose_many(arm_sets, False)[0]

    @_where(lambda core: core.gives_probabilities)
    def probabilities(self, arms: ArrayLike) -> Floats:
        """The distribution that `select` would draw from. It changes nothing."""
        with self._lock:
            desk = self._offer(arms)
            chances = lane_vector(desk.offered.starts[1])
            self._choose(desk.offered, desk.room, desk.chosen[:1], chances)
            return chances[: desk.offered.starts[1]].copy()

    @_where(lambda core: hasattr(core, "bounds"))
    def bounds(self, arms: ArrayLike) -> tuple[Floats, Floats]:
        """The estimated mean reward of each row of `arms`, and its confidence width."""
        with self._lock:
            return self._core.bounds(self._offer(arms).offered)  # type: ignore[attr-defined]

    @_where(lambda core: hasattr(core, "bounds"))
    def interval(self, arms: ArrayLike) -> tuple[Floats, Floats]:
        """A lower and an upper bound on each arm's mean reward. Only "certified" ones carry a guarantee."""
        with self._lock:
            if hasattr(self._core, "interval"):
                return self._core.interval(self._offer(arms).offered)
            means, widths = self.bounds(arms)
            return means - widths, means + widths

    def update(self, arm: ArrayLike, outcome: ArrayLike) -> None:
        """Learn the outcome (0..K) of a played arm, (d,). Feedback in bulk has shapes (n, d) and (n,)."""
        core = self._core
        problem = core.problem
        plain = type(arm) is np.ndarray and arm.dtype is _FLOAT and arm.shape == (problem.dim,)
        if plain and type(outcome) in _WHOLE and 0 <= outcome <= problem.n_outcomes:  # type: ignore[operator]
            rows = arm[None].copy()  # type: ignore[index, call-overload, union-attr]
        else:
            rows, outcomes = feedback_rows(problem, arm, outcome, self._columns)
            if len(rows) != 1:
                return self._update_many(rows, outcomes)
            outcome = outcomes[0]
        with self._lock:
            desk = self._open_desk()
            feed, samples = desk.answers, desk.answers.tape.samples
            load_checked_arms(problem, rows, samples, core.arm_scale)
            samples[-2, 0], samples[-1, 0], feed.taken, feed.written = outcome, 1.0, 0, 1
            core.play(desk.offered, 1, desk.plays, 0, 0, feed)

    def _update_many(self, rows: Floats, outcomes: Outcomes) -> None:
        core, feed, count = self._core, Feed(self.problem.dim), len(rows)
        feed.make_room(count)
        load_checked_arms(core.problem, rows, feed.tape.samples, core.arm_scale)
        feed.tape.samples[-2, :count], feed.tape.samples[-1] = outcomes, 1.0
        with self._lock:
            desk, pace = self._open_desk(), Pace(core, 1)
            while (first := feed.written) < count:
                feed.written, began = min(first + pace.rounds, count), time.perf_counter()
                core.play(desk.offered, 1, desk.plays, 0, 0, feed)
                pace.note(feed.written - first, time.perf_counter() - began)

    @_where(lambda core: hasattr(core, "refit"))
    def refit(self, radius: float | None = None) -> None:
        """Update the policy now, on all outcomes so far. A `radius` replaces its own from now on."""
        radius = _checks.optional(_checks.non_negative)("radius", radius)
        with self._lock:
            self._core.settle()
            self._core.refit(radius)  # type: ignore[attr-defined]

    def save(self, path: PathLike) -> None:
        """Write the learner to a file that `fastmnl.load` reads."""
        if hasattr(self._policy, "functions"):
            raise TypeError("a saved learner holds no code, so fm.load could not start this one; pickle it")
        with atomic_write(path) as file:
            self._write(file)

    def __reduce__(self) -> tuple[Any, ...]:
        stored = io.BytesIO()
        self._write(stored)
        return unpickle, (self._policy, stored.getvalue())

    def _write(self, file: IO[bytes]) -> None:
        made = {
            "policy": self._policy.describe(),
            "problem": self.problem.describe(),
            "columns": self._columns.names,
        }
        with self._lock:
            self._core.settle()
            write_archive(
                file, "learner", {**made, "horizon": self.horizon, "seed": self.seed}, self._core.state()
            )

    def _open_desk(self) -> _Desk:
        self._core.settle()
        if self._desk is None:
            self._desk = _Desk(self._core, self._seed)
        return self._desk

    def _offer(self, arms: ArrayLike) -> _Desk:
        core, desk = self._core, self._open_desk()
        if type(arms) is np.ndarray and arms.dtype is _FLOAT and arms.shape == desk.shape:
            rows = arms.copy()
        else:
            rows = arm_rows(core.problem, self._columns.match("arms", arms))
            desk.expect(len(rows))
        load_checked_arms(core.problem, rows, desk.offered.features, core.arm_scale)
        return desk

    def _choose(self, sets: ArmSets, most_arms: int, chosen: Integers, chances: Floats) -> None:
        """With `chances` it is a trial, in which each round stands for the next one."""
        core, desk, first = self._core, self._open_desk(), 0
        n_selected, trial = core.n_selected, len(chances) > 0
        plays = desk.dealer.plays(n_selected, NO_OUTCOMES, chosen, chances, trial)
        while first < len(chosen):
            desk.unanswered.clear()
            first = core.play(sets, most_arms, plays, first, len(chosen), desk.unanswered)
            if trial:
                core.n_selected = n_selected

    def _choose_many(self, arm_sets: Any, trial: bool) -> tuple[Integers, Floats]:
        arm_sets = self._columns.match("arm_sets", arm_sets)
        sets, most_arms = _checked_sets(self.problem, arm_sets, self._core.arm_scale)
        chosen, pace, first = np.zeros(len(sets.starts) - 1, np.int64), Pace(self._core, most_arms), 0
        chances = lane_vector(sets.starts[-1]) if trial else NOT_WANTED
        with self._lock:
            while first < len(chosen):
                part, began = chosen[first : first + pace.rounds], time.perf_counter()
                self._choose(ArmSets(sets.features, sets.starts[first:]), most_arms, part, chances)
                pace.note(len(part), time.perf_counter() - began)
                first += len(part)
        return chosen, chances


def core_of(learner: Learner) -> Core:
    """For the engine, which plays a learner of its own without the checks."""
    return learner._core


def known_columns(learner: Any) -> Columns:
    """The names of the features that a built-in learner has seen. A user's learner knows none."""
    return learner._columns if isinstance(learner, Learner) else Columns()


def independent_copy(learner: Learner) -> Learner:
    """A learner in the same state, whose random draws are those of a seed that no run is likely to have."""
    twin = copy.copy(learner)
    twin._seed = (learner.seed + 2**127) % 2**128
    return twin


def probabilities_of_many(learner: Learner, arm_sets: Floats) -> Floats:
    """What `probabilities` gives for each set of (n, N, d), as (n, N)."""
    count, n_arms, _ = arm_sets.shape
    return learner._choose_many(arm_sets, True)[1][: count * n_arms].reshape(count, n_arms)


def restored(policy: Any, archive: Archive) -> Learner:
    """The learner of this policy that an archive holds."""
    with archive.reading_header() as header:
        learner: Learner = policy._start(Problem(**header["problem"]), header["horizon"], header["seed"])
        names = header.get("columns")
        if names is not None and len(names) != learner.problem.dim:
            raise archive.damaged("header (columns)")
    learner._columns = Columns(names, learner.problem.dim)
    learner._core.restore(archive)
    return learner


def unpickle(policy: Any, stored: bytes) -> Learner:
    # Stored pickles name this function.
    return restored(policy, read_archive(io.BytesIO(stored), "the pickled learner", "learner"))


def _checked_sets(problem: Problem, arm_sets: Any, scale: float) -> tuple[ArmSets, int]:
    """The sets divided by `scale`, and the most arms in one."""
    if isinstance(arm_sets, list | tuple):
        parts = [arm_rows(problem, arms, f"arm_sets[{at}]") for at, arms in enumerate(arm_sets)]
        rows, sizes = np.concatenate([np.zeros((0, problem.dim)), *parts]), list(map(len, parts))
    else:
        whole = _checks.floats("arm_sets", arm_sets)
        if whole.ndim != 3 or whole.shape[2] != problem.dim:
            raise ValueError(f"arm_sets must have shape (n, n_arms, {problem.dim}), not {whole.shape}")
        if len(whole):
            arm_rows(problem, whole[0], "each of arm_sets")
        rows, sizes = whole.reshape(-1, problem.dim), [whole.shape[1]] * len(whole)
    sets = ArmSets(lane_matrix(problem.dim, len(rows)), np.cumsum([0, *sizes], dtype=np.int64))

    def name_row(row: int) -> str:
        at = int(np.searchsorted(sets.starts, row, side="right")) - 1
        return f"arm {row - sets.starts[at]} of set {at}"

    load_checked_arms(problem, rows, sets.features, scale, name_row)
    return sets, max(sizes, default=1)
