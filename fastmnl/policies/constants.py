"""Constants that several algorithms work out alike."""

import math
from typing import Any
from weakref import WeakValueDictionary

from ..engine.core import logger
from ..engine.policy import Policy
from ..inputs import _checks
from ..problem import Problem, unit_param_bound

# A determinant that lands exactly on the threshold must switch, however it rounds.
THRESHOLD_SLACK = 1e-10
# If each round goes through this many samples times (Kd)^2, the first block of rounds can take a second.
SLOW_ROUND = 1e7
PRESET_RIDGES: dict[str, float | str] = {"practical": 1.0, "auto": "auto"}
# "auto" bends its widths by this (see Estimate), so that an arm is not given up after a few poor outcomes.
AUTO_BEND = 0.5
_TOO_TIGHT = 10.0
_SMALLEST_RIDGE = 1e-12

_advised: WeakValueDictionary[tuple[int, float], Policy] = WeakValueDictionary()


def log_horizon(horizon: int) -> float:
    """ln T, kept positive at T = 1."""
    return math.log(max(horizon, 2))


def width_scales(
    problem: Problem, radius: float, second_order: bool, factor: float = 1.0
) -> tuple[float, float]:
    """The multipliers of first(x) and second(x) in width(x; factor), or in gamma first(x) alone."""
    if not second_order:
        return radius, 0.0
    return math.sqrt(factor) * radius, 3.0 * factor * problem.reward_bound * radius**2


def sample_factor(problem: Problem, switch_factor: float | None) -> float:
    """The growth of the samples that forces a switch. One arm alone lets det H grow like n^K."""
    return max(2.0, (switch_factor or 2.0) ** (1 / problem.n_outcomes))


def check_ridge(name: str, value: Any) -> float | str:
    """A positive number, or "auto"."""
    if isinstance(value, str):
        if value != "auto":
            raise TypeError(f'{name} must be a number or "auto", not {value!r}')
        return value
    return _checks.positive(name, value)


def ridge_for(problem: Problem, regularization: float | str) -> float:
    """lambda. "auto" is min(1, Kd / S^2): a prior under which the parameter has the norm S."""
    if not isinstance(regularization, str):
        return regularization
    return max(min(1.0, problem.n_outcomes * problem.dim / unit_param_bound(problem) ** 2), _SMALLEST_RIDGE)


def advise_on_ridge(policy: Policy, problem: Problem) -> None:
    """Warn if the ridge of 1 in a `practical` preset is far too tight; once, however many runs start."""
    suited = ridge_for(problem, "auto")
    if _TOO_TIGHT * suited < 1.0 and (id(policy), suited) not in _advised:
        _advised[id(policy), suited] = policy
        logger.warning(
            '%s: the ridge of the preset "practical" is %s times too tight for param_bound = %g, so it will '
            'learn slowly; use the preset "auto"',
            *(policy.name, f"{1 / suited:,.0f}", problem.param_bound),
        )
