"""RS-GLinCB (Sawarni, Das, Barman and Sinha, 2024). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass

import numpy as np

from ..engine.core import Core
from ..engine.policy import Policy
from ..inputs import _checks
from ..io.archive import Archive, State, nested
from ..kernels.model.logistic import arm_work, measure_arms
from ..kernels.policies.rs_glincb import Glin, GlinLoop, play_glin
from ..kernels.vector.layout import ArmSets, Floats, lane_matrix, square_matrix, unpadded
from ..problem import Problem, unit_param_bound
from .constants import THRESHOLD_SLACK, check_ridge, log_horizon, ridge_for
from .estimates import information_from
from .logistic import LogisticCore
from .samples import RidgeFit, bytes_per_sample

# Every arm but 0 makes a warm-up round long before kappa is this large.
_LARGEST_LOG_KAPPA = 600.0


@dataclass(frozen=True)
class RSGLinCB(Policy):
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

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return GlinCore(self, problem, horizon)

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        return 2 * bytes_per_sample(problem.dim)  # With a large kappa, every sample is a warm-up's as well.


class GlinCore(LogisticCore):
    loop = play_glin
    first_rounds = 1024

    def __init__(self, policy: RSGLinCB, problem: Problem, horizon: int | None) -> None:
        super().__init__(policy, problem)
        dim, bound, ridge = problem.dim, unit_param_bound(problem), ridge_for(problem, policy.regularization)
        log_term = log_horizon(policy._require_horizon(horizon, "its radius")) - math.log(policy.delta)
        kappa = policy.kappa or 2 + 2 * math.cosh(min(bound, _LARGEST_LOG_KAPPA))
        self._warm_up, self._main = (RidgeFit(problem, ridge, horizon) for _ in range(2))
        log_factor = math.log(policy.switch_factor) * (1 - THRESHOLD_SLACK)
        self._glin = Glin(
            theta=self.theta[0],
            frozen_root=square_matrix(dim, ridge**-0.5),
            root=square_matrix(dim, ridge**-0.5),
            allowance=np.array([log_factor]),
            warm_up_theta=self._warm_up.ridge.theta[0],
            warm_up_root=square_matrix(dim, ridge**-0.5),
            warm_up_norm=10 / (bound * math.sqrt(kappa) * math.sqrt(dim)),
            warm_up_radius=bound * math.sqrt(dim * log_term) * math.sqrt(kappa),
            radius=policy.radius_scale * 4 * math.sqrt(dim * log_term),
            sign=self._sign,
            log_factor=log_factor,
            averaged=policy.average_estimates,
            n_main_at_switch=np.zeros(1, np.int64),
            rank_one=lane_matrix(3, dim),
        )
        self._settings = {"regularization": ridge, "radius": self._glin.radius, "kappa": kappa}

    def loop_state(self, most_arms: int, n_samples: int) -> GlinLoop:
        if most_arms > self._most_arms:
            self._most_arms, self._works = most_arms, (arm_work(most_arms), arm_work(most_arms))
        self._warm_up.reserve(n_samples)
        self._main.reserve(n_samples)
        return GlinLoop(self._glin, self._warm_up.ridge, self._main.ridge, *self._works)

    def _widths(self, sets: ArmSets, logits: Floats) -> Floats:
        glin, work = self._glin, arm_work(len(logits))
        measure_arms(glin.theta, glin.frozen_root, sets.features, 0, len(logits), work)
        return self._gain(logits, glin.radius * work.norms[: len(logits)])

    def information(self) -> Floats:
        return information_from(self._glin.frozen_root)

    def settings(self) -> dict[str, float]:
        return dict(self._settings)

    def _arrays(self) -> dict[str, Floats]:
        return {
            "frozen_inverse_root": unpadded(self._glin.frozen_root),
            "inverse_root": unpadded(self._glin.root),
            "warm_up_inverse_root": unpadded(self._glin.warm_up_root),
            "allowance": self._glin.allowance,
        }

    def state(self) -> State:
        fits = {**nested("fit", self._main.state()), **nested("warm_up", self._warm_up.state())}
        return {
            **super().state(),
            **self._arrays(),
            **fits,
            "n_main_at_switch": self._glin.n_main_at_switch[0],
        }

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        for name, array in self._arrays().items():
            archive.fill(name, array)
        self._main.restore(archive.part("fit"))
        self._warm_up.restore(archive.part("warm_up"))
        self._glin.n_main_at_switch[0] = archive.count("n_main_at_switch", self.n_samples)
