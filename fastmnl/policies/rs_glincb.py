"""RS-GLinCB (Sawarni, Das, Barman and Sinha, 2024). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass

from ..engine.agent import Plan
from ..inputs import _checks
from ..kernels.policies.rs_glincb import Glin
from ..problem import Problem, unit_param_bound
from .constants import THRESHOLD_SLACK, check_ridge, log_horizon, ridge_for
from .logistic import LogisticPolicy

# Every arm but 0 makes a warm-up round long before kappa is this large.
_LARGEST_LOG_KAPPA = 600.0


@dataclass(frozen=True)
class RSGLinCB(LogisticPolicy):
    """Explore until every arm is roughly known; then play optimistically, and refit as det H grows.

    For K = 1 only. It needs a horizon.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto".
    radius_scale : multiplies the radius of the optimistic choice, beta. The warm-up stays as it is.
    switch_factor : the growth of det H that causes a refit.
    delta : the failure probability in the radii.
    kappa : a bound on 1 / mu'(x.theta); by default 2 + 2 cosh(S).
    average_estimates : play the average of the warm-up estimate and the main one, not the main one alone.
        The warm-up estimate stops learning, so the average stays biased.
    """

    name = "rs-glincb"

    regularization: float | str = 0.5
    radius_scale: float = 1.0
    switch_factor: float = 1.5
    delta: float = 0.05
    kappa: float | None = None
    average_estimates: bool = True

    def __post_init__(self) -> None:
        self._check(
            regularization=check_ridge,
            radius_scale=_checks.non_negative,
            switch_factor=_checks.switch_factor,
            delta=_checks.fraction,
            kappa=_checks.optional(_checks.above_one),
            average_estimates=_checks.flag,
        )

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        self._check_outcomes(problem)
        dim, bound, ridge = problem.dim, unit_param_bound(problem), ridge_for(problem, self.regularization)
        log_term = log_horizon(self._require_horizon(horizon, "its radius")) - math.log(self.delta)
        kappa = self.kappa or 2 + 2 * math.cosh(min(bound, _LARGEST_LOG_KAPPA))
        constants = {
            "regularization": ridge,
            "first_radius": self.radius_scale * 4 * math.sqrt(dim * log_term),
            "warm_up_norm": 10 / (bound * math.sqrt(kappa) * math.sqrt(dim)),
            "warm_up_radius": bound * math.sqrt(dim * log_term) * math.sqrt(kappa),
            "log_factor": math.log(self.switch_factor) * (1 - THRESHOLD_SLACK),
            "averaged": self.average_estimates,
        }
        return Plan(Glin, constants, {"regularization": ridge, "radius": None, "kappa": kappa})
