"""SquareCB (Foster and Rakhlin, 2020). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass
from typing import Any

from ..engine.core import Core
from ..engine.policy import Policy
from ..inputs import _checks
from ..kernels.play.borrowed import borrow
from ..kernels.policies.inverse_gaps import gap_work
from ..kernels.policies.laplace import Laplace, fold_work, play_laplace
from ..kernels.policies.posterior import draw_work
from ..kernels.policies.squarecb import Square, play_square
from ..problem import Problem
from .constants import check_ridge, ridge_for
from .estimates import EstimateCore


@dataclass(frozen=True)
class SquareCB(Policy):
    """Play each arm with a chance that falls with its estimated gap, and refit after every sample.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto".
    rate : after n samples, an arm whose mean is lower than the best by a share s of the rewards' range has
        the chance 1 / (N + g s), with g = rate sqrt(N n / (Kd)). At 0, play is uniform.
    """

    name = "squarecb"

    regularization: float | str = "auto"
    rate: float = 64.0

    def __post_init__(self) -> None:
        self._check(regularization=check_ridge, rate=_checks.non_negative)

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return _SquareCore(self, problem)


def reward_span(problem: Problem) -> float:
    """The range of the rewards, with outcome 0's; 1 if they have none."""
    return float(problem.rewards.max(initial=0.0) - problem.rewards.min(initial=0.0)) or 1.0


class _SquareCore(EstimateCore):
    loop = play_square
    updates_every_round = True

    def __init__(self, policy: SquareCB, problem: Problem) -> None:
        super().__init__(policy.name, problem, ridge_for(problem, policy.regularization))
        self._rate, self._most_arms, shape = policy.rate, 0, self.theta.shape
        self._lender = borrow(play_laplace, Laplace(self.acting(), draw_work(*shape, 1), fold_work(*shape)))

    def scales(self) -> tuple[float, float]:
        return 0.0, 0.0

    def loop_state(self, most_arms: int, n_samples: int) -> Square:
        if most_arms > self._most_arms:
            rate = self._rate / math.sqrt(self.theta.size) / reward_span(self.problem)
            self._most_arms = most_arms
            self._state = Square(self.acting(), gap_work(len(self.theta), most_arms), self._lender, rate)
        return self._state

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "rate": self._rate}
