"""GLB-OMD (Zhang, Xu, Zhao and Sugiyama, 2025). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass
from typing import Any

from ..engine.core import Core
from ..engine.policy import Policy
from ..inputs import _checks
from ..kernels.model.widths import Estimate
from ..kernels.play.borrowed import borrow
from ..kernels.policies.glb_omd import GlbOmd, Radius, play_glb_omd, radius_after
from ..kernels.policies.oful_mlogb import MLogB, mirror_descent, play_mlogb
from ..kernels.policies.optimism import score_work
from ..kernels.vector.layout import lane_vector
from ..problem import Problem, unit_param_bound
from .constants import check_ridge, ridge_for
from .logistic import EllipsoidCore


@dataclass(frozen=True)
class GLBOMD(Policy):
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

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return _GlbOmdCore(self, problem)


class _GlbOmdCore(EllipsoidCore):
    loop = play_glb_omd

    def __init__(self, policy: GLBOMD, problem: Problem) -> None:
        dim, bound, square = problem.dim, unit_param_bound(problem), policy.radius_scale**2
        super().__init__(policy, problem, ridge_for(problem, policy.regularization or float(dim)))
        ridge, step = self._ridge, policy.step_size or 1 + bound
        constant = 4 * ridge * bound**2 - 2 * step * math.log(policy.delta)
        self._growing = Radius(square * constant, square * dim * (6 * step**2 + step), 1 / (4 * ridge))
        estimate, self._step_size = Estimate(self.theta, self._root, self.rewards, 0.0, 0.0), step
        self._lender = borrow(
            play_mlogb, MLogB(estimate, mirror_descent(1, dim, step, bound), score_work(1, dim, 1))
        )

    def loop_state(self, most_arms: int, n_samples: int) -> GlbOmd:
        if most_arms > self._most_arms:
            self._most_arms, scores = most_arms, lane_vector(most_arms)
            self._state = GlbOmd(self.theta[0], self._root, self._lender, scores, self._growing, self._sign)
        return self._state

    def _radius(self) -> float:
        return radius_after(self._growing, self.n_samples)

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "step_size": self._step_size}
