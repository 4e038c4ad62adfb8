"""SquareCB (Foster and Rakhlin, 2020). docs/baselines.md gives its steps."""

from dataclasses import dataclass

from ..engine.agent import Plan
from ..inputs import _checks
from ..kernels.policies.squarecb import Square
from ..problem import Problem
from .constants import check_ridge, ridge_for
from .estimates import EstimatingPolicy


@dataclass(frozen=True)
class SquareCB(EstimatingPolicy):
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

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        constants = {"regularization": ridge_for(problem, self.regularization), "rate": self.rate}
        return Plan(Square, constants, constants)
