"""An environment's rounds one at a time, for frameworks that drive the loop themselves."""

from typing import Any, NamedTuple

import numpy as np

from ..environments.base import Environment, Instance
from ..inputs import _checks
from ..kernels.vector.layout import Floats, Outcomes


class Round(NamedTuple):
    arms: Floats
    outcomes: Outcomes  # what each arm would give
    regrets: Floats


def checked_instance(env: Any, horizon: Any, seed: int) -> tuple[Instance, int]:
    """An instance of `env` that has `horizon` rounds, and the horizon in its plain type."""
    if not isinstance(env, Environment):
        raise TypeError(f"env must be a fastmnl environment such as SyntheticEnv(), not {env!r}")
    instance, horizon = env.instance(seed), _checks.whole("horizon", horizon)
    instance._check_horizon(horizon)
    return instance, horizon


class Cursor:
    """Walks through the rounds that `simulate` would meet."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.t = instance, 0
        self._first = self._stop = 0

    def current(self, horizon: int) -> Round:
        """Round `t`. No round from `horizon` on is made, since a user's source may end there."""
        if self.t == self._stop:
            self._block = self.instance._block(self.t, min(self.instance._block_rounds, horizon - self.t))
            self._first, self._stop = self.t, self.t + self._block.count
        sets, truth, at = self._block.sets, self._block.truth, self.t - self._first
        lanes = slice(*sets.starts[at : at + 2].tolist())
        arms, outcomes = sets.features[:, lanes].T.copy(), truth.outcomes[lanes].copy()
        return Round(arms, outcomes, truth.best[at] - truth.means[lanes])

    def advance(self, chosen: int) -> None:
        if self.instance._adaptive:
            self.instance._observe(self._block, np.array([chosen]))
        self.t += 1
