"""ada-OFU-ECOLog (Faury, Abeille, Jun and Calauzenes, 2022). docs/baselines.md gives its steps."""

from dataclasses import dataclass

import numpy as np

from ..engine.core import Core
from ..engine.policy import Policy
from ..inputs import _checks
from ..io.archive import Archive, State
from ..kernels.model.logistic import arm_work
from ..kernels.policies.ada_ofu_ecolog import Ecolog, EcologLoop, ecolog_radius, play_ecolog, proximal_work
from ..kernels.vector.layout import ArmSets, Floats
from ..problem import Problem, unit_param_bound
from .constants import check_ridge, ridge_for
from .logistic import EllipsoidCore


@dataclass(frozen=True)
class AdaOFUECOLog(Policy):
    """Play optimistically with a radius that adapts to the data, and take a proximal step for each sample.

    For K = 1 only.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto".
    radius_scale : multiplies the radius.
    delta : the failure probability in the radius.
    """

    name = "ada-ofu-ecolog"

    regularization: float | str = 5.0
    radius_scale: float = 1.0
    delta: float = 0.05

    def __post_init__(self) -> None:
        self._check(regularization=check_ridge, radius_scale=_checks.non_negative, delta=_checks.fraction)

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return EcologCore(self, problem)


class EcologCore(EllipsoidCore):
    loop = play_ecolog

    def __init__(self, policy: AdaOFUECOLog, problem: Problem) -> None:
        super().__init__(policy, problem, ridge_for(problem, policy.regularization))
        self._ecolog = Ecolog(
            self.theta[0],
            self._root,
            np.zeros(1),
            self._reward,
            unit_param_bound(problem),
            self._ridge,
            policy.delta,
            policy.radius_scale,
        )

    def loop_state(self, most_arms: int, n_samples: int) -> EcologLoop:
        if most_arms > self._most_arms:
            self._most_arms = most_arms
            self._loop_state = EcologLoop(self._ecolog, arm_work(most_arms), proximal_work(self.problem.dim))
        return self._loop_state

    def _radius(self) -> float:
        return ecolog_radius(self._ecolog, self.n_samples)

    def _widths(self, sets: ArmSets, logits: Floats) -> Floats:
        return abs(self._reward) * self._bonus(sets, len(logits))

    def state(self) -> State:
        return {**super().state(), "excess": self._ecolog.excess}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        archive.fill("excess", self._ecolog.excess)
