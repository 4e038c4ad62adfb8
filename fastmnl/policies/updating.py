"""The settings that RS-MNL, Greedy and Thompson share: when to update, what to forget, and exploration."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..engine.policy import Policy
from ..inputs import _checks
from ..kernels.model.ridge import NO_LIMIT
from ..kernels.vector.layout import Integers
from ..problem import Problem

_MOST_UPDATES = 1_000_000
# The information of about this many samples for each parameter equals that of the ridge.
_PRIOR_SAMPLES = 4


class Schedule(NamedTuple):
    """Updates after each multiple of `every` samples, and after each of `times`."""

    every: int = NO_LIMIT
    times: Integers = np.zeros(0, np.int64)


def _check_period(name: str, value: Any) -> int | str:
    if isinstance(value, str):
        if value != "manual":
            raise ValueError(f'{name} must be a number of outcomes or "manual", not {value!r}')
        return value
    return _checks.whole(name, value)


@dataclass(frozen=True, kw_only=True)
class UpdatingPolicy(Policy):
    update_every: int | str | None = None
    max_updates: int | None = None
    half_life: float | None = None
    epsilon: float = 0.0

    def _check_updating(self, switch_factor: float | None) -> None:
        self._check(
            update_every=_checks.optional(_check_period),
            max_updates=_checks.optional(lambda name, value: _checks.whole(name, value, 0, _MOST_UPDATES)),
            half_life=_checks.optional(_checks.positive),
            epsilon=lambda name, value: _checks.between(name, value, 0, 1),
        )
        rules = {
            "switch_factor": switch_factor,
            "update_every": self.update_every,
            "max_updates": self.max_updates,
        }
        if len(given := [name for name, value in rules.items() if value is not None]) > 1:
            raise ValueError(
                f"{' and '.join(given)} each say when to update the policy; give only one of them"
            )

    def _is_scheduled(self) -> bool:
        return self.update_every is not None or self.max_updates is not None

    def _schedule(self, problem: Problem, horizon: int | None) -> Schedule | None:
        if self.max_updates is not None:
            horizon = self._require_horizon(horizon, "max_updates")
            return Schedule(times=self._spread(self.max_updates, horizon, problem.n_outcomes * problem.dim))
        if isinstance(self.update_every, int):
            return Schedule(self.update_every)
        return Schedule() if self.update_every else None

    def _spread(self, count: int, horizon: int, size: int) -> Integers:
        """Times between which the information grows by equal factors; equal gaps if it is forgotten."""
        shares, prior = np.arange(1, count + 1) / (count + 1), _PRIOR_SAMPLES * size
        times = horizon * shares if self.half_life else prior * np.expm1(np.log1p(horizon / prior) * shares)
        # Updates that would fall on one sample move on to the next ones.
        steps = np.arange(1, count + 1)
        spaced = np.maximum.accumulate(np.maximum(np.rint(times) - steps, 0)).astype(np.int64) + steps
        return spaced[spaced < horizon]
