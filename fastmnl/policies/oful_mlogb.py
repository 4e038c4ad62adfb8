"""OFUL-MLogB (Zhang and Sugiyama, 2023). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass
from typing import Any

from ..engine.core import Core
from ..engine.policy import Policy
from ..inputs import _checks
from ..kernels.model.widths import Estimate
from ..kernels.policies.oful_mlogb import MLogB, mirror_descent, play_mlogb, scales_after
from ..kernels.policies.optimism import score_work
from ..problem import Problem, unit_param_bound
from .constants import check_ridge, ridge_for, width_scales
from .estimates import EstimateCore


@dataclass(frozen=True)
class OFULMLogB(Policy):
    """Play optimistically, and take one step of online mirror descent for each sample.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto"; by default sqrt(K) S (2 (1 + S) + ln(K + 1)).
    radius_scale : multiplies the radius, ln(K + 1) ln(t) sqrt(Kd).
    step_size : eta; by default S / 2 + ln(K + 1) / 4.
    """

    name = "oful-mlogb"

    regularization: float | str | None = None
    radius_scale: float = 1.0
    step_size: float | None = None

    def __post_init__(self) -> None:
        self._check(
            regularization=_checks.optional(check_ridge),
            radius_scale=_checks.non_negative,
            step_size=_checks.optional(_checks.positive),
        )

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return MLogBCore(self, problem)


class MLogBCore(EstimateCore):
    loop = play_mlogb
    updates_every_round = True

    def __init__(self, policy: OFULMLogB, problem: Problem) -> None:
        n_outcomes, bound = problem.n_outcomes, unit_param_bound(problem)
        size, log_outcomes = n_outcomes * problem.dim, math.log(n_outcomes + 1)
        ridge = policy.regularization or math.sqrt(n_outcomes) * bound * (2 * (1 + bound) + log_outcomes)
        super().__init__(policy.name, problem, ridge_for(problem, ridge))
        self._unit_scales = width_scales(problem, policy.radius_scale * log_outcomes * math.sqrt(size), True)
        self._descent = mirror_descent(
            *self.theta.shape, policy.step_size or bound / 2 + log_outcomes / 4, bound
        )
        self._most_arms = 0

    def scales(self) -> tuple[float, float]:
        return scales_after(self.n_samples, *self._unit_scales)

    def loop_state(self, most_arms: int, n_samples: int) -> MLogB:
        if most_arms > self._most_arms:
            estimate = Estimate(self.theta, self.root, self.rewards, *self._unit_scales)
            self._most_arms = most_arms
            self._state = MLogB(estimate, self._descent, score_work(*self.theta.shape, most_arms))
        return self._state

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "radius": self.scales()[0], "step_size": self._descent.step_size}
