"""What greedy play and Thompson sampling share: a ridge estimate, and the Hessian H at it."""

import math
from dataclasses import dataclass
from typing import Any

from ..inputs import _checks
from ..kernels.policies.laplace import Laplace, fold_work, play_laplace
from ..kernels.policies.posterior import draw_work
from ..problem import Problem
from .constants import check_ridge, ridge_for, sample_factor
from .estimates import EstimateCore
from .samples import DEFAULT_BUFFER_SIZE, bytes_per_sample
from .switching import SwitchingRule
from .updating import Schedule, UpdatingPolicy


@dataclass(frozen=True)
class LaplacePolicy(UpdatingPolicy):
    regularization: float | str = 1.0
    switch_factor: float | None = None
    refit: str = "incremental"
    buffer_size: int = DEFAULT_BUFFER_SIZE

    def __post_init__(self) -> None:
        self._check(
            regularization=check_ridge,
            switch_factor=_checks.optional(_checks.switch_factor),
            refit=_checks.one_of("full", "incremental", "buffered"),
            buffer_size=_checks.whole,
        )
        self._check_updating(self.switch_factor)

    def _folds_each_sample(self) -> bool:
        rarely = self.switch_factor is not None or self._is_scheduled()
        return not rarely and self.refit == "incremental" and self.half_life is None

    def _rule(self, problem: Problem, horizon: int | None, spread: float) -> SwitchingRule:
        schedule = None if self.switch_factor else self._schedule(problem, horizon) or Schedule(every=1)
        ridge, log_factor = ridge_for(problem, self.regularization), math.log(self.switch_factor or 2.0)
        return SwitchingRule(
            ridge,
            spread,
            log_factor,
            schedule,
            self.refit,
            self.buffer_size,
            self.half_life,
            self.epsilon,
            sample_factor(problem, self.switch_factor),
        )

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        return bytes_per_sample(problem.dim) if self.refit == "full" else 0

    def _memory(self, problem: Problem, horizon: int, n_arms: int) -> int:
        buffered = 0 if self._folds_each_sample() else min(horizon, self.buffer_size)
        return super()._memory(problem, horizon, n_arms) + buffered * bytes_per_sample(problem.dim)


class LaplaceCore(EstimateCore):
    """Plays the best arm for a draw from Normal(theta, spread^2 H^-1), and folds in each sample at once."""

    loop = play_laplace
    updates_every_round = True

    def __init__(self, policy: LaplacePolicy, problem: Problem, spread: float = 0.0) -> None:
        super().__init__(policy.name, problem, ridge_for(problem, policy.regularization))
        self.epsilon, self._spread, self._most_arms = policy.epsilon, spread, 0
        self._fold = fold_work(problem.n_outcomes, problem.dim)

    def scales(self) -> tuple[float, float]:
        return self._spread, 0.0

    def loop_state(self, most_arms: int, n_samples: int) -> Laplace:
        if most_arms > self._most_arms:
            self._most_arms = most_arms
            self._state = Laplace(self.acting(), draw_work(*self.theta.shape, most_arms), self._fold)
        return self._state

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "radius": self._spread, "epsilon": self.epsilon}
