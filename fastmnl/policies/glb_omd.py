"""GLB-OMD (Zhang, Xu, Zhao and Sugiyama, 2025). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass

from ..engine.agent import Plan
from ..inputs import _checks
from ..kernels.policies.glb_omd import GlbOmd
from ..problem import Problem, unit_param_bound
from .constants import check_ridge, ridge_for
from .logistic import LogisticPolicy


@dataclass(frozen=True)
class GLBOMD(LogisticPolicy):
    """Play the largest optimistic logit, and take one step of online mirror descent for each sample.

    For K = 1 only.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto"; by default d, as in the authors' experiments.
    radius_scale : multiplies the radius. At 1 it learns slowly, and some runs lose to uniform play.
    delta : the failure probability in the radius.
    step_size : eta; by default 1 + S.
    """

    name = "glb-omd"

    regularization: float | str | None = None
    radius_scale: float = 0.125
    delta: float = 0.05
    step_size: float | None = None

    def __post_init__(self) -> None:
        self._check(
            regularization=_checks.optional(check_ridge),
            radius_scale=_checks.non_negative,
            delta=_checks.fraction,
            step_size=_checks.optional(_checks.positive),
        )

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        self._check_outcomes(problem)
        bound, square = unit_param_bound(problem), self.radius_scale**2
        ridge, step = (
            ridge_for(problem, self.regularization or float(problem.dim)),
            self.step_size or 1 + bound,
        )
        own = {"regularization": ridge, "step_size": step}
        radius = {
            "radius_constant": square * (4 * ridge * bound**2 - 2 * step * math.log(self.delta)),
            "radius_weight": square * problem.dim * (6 * step**2 + step),
        }
        return Plan(GlbOmd, own | radius, {**own, "radius": None})
