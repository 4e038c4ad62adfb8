"""EVILL (Janz, Liu, Ayoub and Szepesvari, 2024). docs/baselines.md gives its steps."""

from dataclasses import dataclass

from ..engine.agent import Plan
from ..inputs import _checks
from ..kernels.policies.evill import Evill
from ..problem import Problem
from .constants import check_ridge, ridge_for
from .estimates import EstimatingPolicy
from .thompson import MOST_PROBABILITY_DRAWS, sampling_constants


@dataclass(frozen=True)
class EVILL(EstimatingPolicy):
    """In each round, add a random linear term to the ridge objective, and play the best arm for its minimum.

    A round takes time in proportion to the number of different samples.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto".
    radius_scale : multiplies the random term.
    probability_draws : the fits behind `probabilities` and logged propensities. They change no choice.
    """

    name = "evill"

    regularization: float | str = "auto"
    radius_scale: float = 1.0
    probability_draws: int = 1000

    def __post_init__(self) -> None:
        self._check(
            regularization=check_ridge,
            radius_scale=_checks.non_negative,
            probability_draws=_checks.up_to(MOST_PROBABILITY_DRAWS),
        )

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        ridge = {"regularization": ridge_for(problem, self.regularization)}
        return Plan(Evill, ridge | sampling_constants(self, problem), {**ridge, "radius": None})
