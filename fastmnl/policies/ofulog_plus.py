"""OFULog+ (Lee, Yun and Jun, 2024). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass

import numpy as np

from ..engine.core import Core
from ..engine.policy import Policy
from ..inputs import _checks
from ..io.archive import Archive, State
from ..kernels.calls import DirectCall
from ..kernels.model.ball_fit import origin
from ..kernels.policies.ofulog_plus import (
    Excess,
    LossSet,
    OFULog,
    allowed_excess,
    play_ofulog,
    search_set,
    search_work,
)
from ..kernels.vector.layout import ArmSets, Floats, unpadded
from ..problem import Problem, unit_param_bound
from .constants import SLOW_ROUND
from .logistic import LogisticCore
from .samples import Samples, bytes_per_sample

_search_set = DirectCall(search_set)


@dataclass(frozen=True)
class OFULogPlus(Policy):
    """Play the best arm for the best parameter whose loss on all samples is near the least.

    For K = 1 only. A round takes time in proportion to the number of samples.

    Parameters
    ----------
    radius_scale : multiplies the radius of the set, so its square multiplies the excess loss allowed.
    delta : the failure probability in that excess.
    """

    name = "ofulog-plus"

    radius_scale: float = 1.0
    delta: float = 0.05

    def __post_init__(self) -> None:
        self._check(radius_scale=_checks.non_negative, delta=_checks.fraction)

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return _LossSetCore(self, problem, horizon)

    def _confidence_set(self, dim: int, bound: float) -> tuple[Excess, float]:
        """The excess at a `radius_scale` of 1, and the ridge of a `LossSet`."""
        constant = -2 * (math.e - 2 + bound) * math.log(self.delta)
        return Excess(constant, 10.0 * dim, math.e, bound / (2 * dim)), 0.0

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        return bytes_per_sample(problem.dim)


class _LossSetCore(LogisticCore):
    loop = play_ofulog
    updates_every_round = True
    first_rounds = 256

    def __init__(self, policy: OFULogPlus, problem: Problem, horizon: int | None) -> None:
        super().__init__(policy, problem)
        centre = origin(problem.dim)._replace(theta=self.theta[0])
        bound, square = unit_param_bound(problem), policy.radius_scale**2
        excess, ridge = policy._confidence_set(problem.dim, bound)
        excess = excess._replace(constant=square * excess.constant, weight=square * excess.weight)
        self._policy, self._region = policy, LossSet(centre, bound, excess, self._sign, ridge)
        self._samples = Samples(problem.dim, horizon)

    def loop_state(self, most_arms: int, n_samples: int) -> OFULog:
        if most_arms > self._most_arms:
            self._most_arms, self._work = most_arms, search_work(self.problem.dim, most_arms)
        self._samples.reserve(n_samples)
        store = self._samples.store
        address = _search_set.address(self._region, store.matrix, 0, store.matrix, 0, 0, False, self._work)
        return OFULog(self._region, store, self._work, address)

    def is_slow(self) -> bool:
        return self._most_arms * self.n_samples * self.theta.size**2 > SLOW_ROUND or super().is_slow()

    def _widths(self, sets: ArmSets, logits: Floats) -> Floats:
        count, samples = len(logits), self._samples
        work = self.loop_state(count, 0).work
        _search_set(self._region, samples.store.matrix, samples.count, sets.features, 0, count, True, work)
        return self._gain(logits, work.lower[:count] - self._sign * logits)

    def information(self) -> Floats:
        return unpadded(self._region.centre.hessian) + self._region.ridge * np.eye(self.problem.dim)

    def settings(self) -> dict[str, float]:
        radius = math.sqrt(allowed_excess(self._region.excess, self.n_samples))
        return {"radius_scale": self._policy.radius_scale, "delta": self._policy.delta, "radius": radius}

    def _arrays(self) -> dict[str, Floats]:
        centre = self._region.centre
        return {"loss": centre.loss, "gradient": centre.gradient, "hessian": unpadded(centre.hessian)}

    def state(self) -> State:
        return {**super().state(), **self._arrays(), **self._samples.state()}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        for name, array in self._arrays().items():
            archive.fill(name, array)
        self._samples.restore(archive)
