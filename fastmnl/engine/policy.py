"""The base of built-in policies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..inputs import _checks, _limits
from ..inputs.settings import Settings
from ..problem import Problem
from .core import Core
from .learner import Learner

_LEARNER_METHODS = ("select", "update", "select_block", "update_block", "probabilities")


@dataclass(frozen=True, eq=False)
class Policy(Settings, ABC):
    """Immutable settings of an algorithm. `start` makes a learner from them."""

    def start(self, problem: Problem, horizon: int | None = None, seed: int = 0) -> Learner:
        """A fresh learner. `horizon` may be left out where no constant needs it."""
        learner = self._start(problem, horizon, seed)
        self._advise(problem)
        return learner

    def _start(self, problem: Problem, horizon: int | None, seed: int) -> Learner:
        if not isinstance(problem, Problem):
            raise TypeError(
                f"problem must be a fastmnl.Problem, not {type(problem).__name__}; "
                "an environment's is env.instance(seed).problem"
            )
        if type(self).start is Policy.start:
            self._refuse_learner_methods()
        horizon = None if horizon is None else _checks.whole("horizon", horizon)
        seed = _checks.seed("seed", seed)
        _limits.check_memory(
            self._memory(problem, horizon or 0, 1),
            f"{self.name} at this horizon and size",
            "shorten the horizon, or use a setting that does not keep every sample",
        )
        return Learner(self, horizon, seed, self._core(problem, horizon, seed))

    def _refuse_learner_methods(self) -> None:
        for method in _LEARNER_METHODS:
            if hasattr(self, method):
                raise TypeError(
                    f"{type(self).__name__}.{method} would never be called: a policy only holds settings, "
                    "and its learner plays. Override `start` instead, and return an object of your own with "
                    "`select` and `update`, which may wrap the learner that super().start(...) gives"
                )

    @abstractmethod
    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core: ...

    def _advise(self, problem: Problem) -> None:
        """Log a warning if these settings suit the problem badly."""

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        """How a learner's peak memory grows with the horizon; 0 if it does not."""
        return 0

    def _memory(self, problem: Problem, horizon: int, n_arms: int) -> int:
        """An estimate of a learner's peak bytes."""
        matrices = 14 * 8 * (problem.n_outcomes * problem.dim) ** 2
        return matrices + 24 * n_arms * (problem.dim + 4) + horizon * self.bytes_per_round(problem, n_arms)

    def _require_horizon(self, horizon: int | None, reason: str) -> int:
        if horizon is None:
            raise ValueError(f"{self.name} needs a horizon for {reason}: pass horizon= to start()")
        return horizon
