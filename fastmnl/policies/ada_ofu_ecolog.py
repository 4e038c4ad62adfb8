"""ada-OFU-ECOLog (Faury, Abeille, Jun and Calauzenes, 2022). docs/baselines.md gives its steps."""

from dataclasses import dataclass
from typing import Any

from ..engine.agent import Plan
from ..inputs import _checks
from ..kernels.policies.ada_ofu_ecolog import Ecolog
from ..kernels.vector.layout import Floats
from ..problem import Problem
from .constants import check_ridge, ridge_for
from .logistic import LogisticPolicy, logistic_means


@dataclass(frozen=True)
class AdaOFUECOLog(LogisticPolicy):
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

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        self._check_outcomes(problem)
        ridge = {"regularization": ridge_for(problem, self.regularization)}
        return Plan(
            Ecolog,
            {**ridge, "delta": self.delta, "radius_scale": self.radius_scale},
            {**ridge, "radius": None},
        )

    def _bounds(self, state: Any, features: Floats, count: int) -> tuple[Floats, Floats]:
        """Its bonus is added to the mean, and not to the logit."""
        logits = state.theta[0] @ features[:, :count]
        return logistic_means(state, logits), abs(state.rewards[0]) * self._bonus(state, features, logits)
