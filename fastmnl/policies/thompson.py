"""Thompson sampling from the Laplace approximation of the posterior."""

from dataclasses import dataclass
from typing import Any

from ..engine.agent import Plan
from ..inputs import _checks
from ..kernels.policies.posterior import posterior_draws
from ..kernels.policies.thompson import Drawing
from ..problem import Problem
from .laplace import LaplacePolicy

MOST_PROBABILITY_DRAWS = 1_000_000


@dataclass(frozen=True)
class Thompson(LaplacePolicy):
    """Draw a parameter from Normal(theta, radius_scale^2 H^-1) in each round, and play the best arm for it.

    Parameters
    ----------
    regularization, switch_factor, refit, buffer_size, update_every, max_updates, batch_ends, half_life,
        epsilon : as for `Greedy`.
    radius_scale : multiplies the posterior's standard deviation.
    probability_draws : the draws behind `probabilities` and logged propensities. They change no choice.
    """

    name = "thompson"

    radius_scale: float = 1.0
    probability_draws: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(
            radius_scale=_checks.non_negative, probability_draws=_checks.up_to(MOST_PROBABILITY_DRAWS)
        )

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        return self._plan_with(Drawing, problem, horizon, **sampling_constants(self, problem))


def sampling_constants(policy: Any, problem: Problem) -> dict[str, Any]:
    """For a state with a `Posterior`."""
    return {
        "first_radius": policy.radius_scale,
        "probability_draws": policy.probability_draws,
        "draws_per_round": posterior_draws(problem.n_outcomes * problem.dim),
    }
