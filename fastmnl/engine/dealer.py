"""What a core is handed for some rounds: scaled arms, its own random draws, and a time to return by."""

import numpy as np

from ..kernels.vector.layout import ArmSets, Floats, Integers, Outcomes, Plays
from ..support.streams import Purpose, Stream
from .core import Core

NOT_WANTED = np.zeros(0)
NO_OUTCOMES = np.zeros(0, np.int32)

# Calls into a kernel grow or shrink to take about this long, so that Ctrl-C is prompt under any policy.
_CALL_SECONDS = 0.1
_FIRST_CALL_OPERATIONS = 200_000_000


class Dealer:
    """Serves one thread. A round's draws depend on its number alone."""

    def __init__(self, core: Core, seed: int) -> None:
        self._stream = Stream(seed, Purpose.POLICY)
        self._epsilon, self._scale = core.epsilon, core.arm_scale
        self._draws = np.zeros((0, core.draws_per_round + (core.epsilon > 0)))

    def scaled(self, sets: ArmSets) -> ArmSets:
        return sets if self._scale == 1.0 else ArmSets(sets.features / self._scale, sets.starts)

    def plays(
        self, n_selected: int, outcomes: Outcomes, chosen: Integers, chances: Floats, trial: bool = False
    ) -> Plays:
        """One round for each entry of `chosen`, after the first `n_selected`. In a trial all are the next."""
        count, width = len(chosen), self._draws.shape[1]
        if count > len(self._draws):
            self._draws = np.empty((count, width))
        draws = self._draws[:count]
        if width:
            self._stream.fill(n_selected * width, draws[:1] if trial else draws)
        if trial:
            draws[1:] = draws[0]
        return Plays(draws, outcomes, chosen, chances, self._epsilon, trial)


class Pace:
    """How many rounds to hand over at once."""

    def __init__(self, core: Core, n_arms: int) -> None:
        size = core.theta.size
        affordable = _FIRST_CALL_OPERATIONS // (size * size * (n_arms + size))
        self.rounds = core.fixed_rounds or max(1, min(core.first_rounds, affordable))
        self._fixed = core.fixed_rounds > 0

    def note(self, count: int, seconds: float) -> None:
        if not self._fixed:
            fitting = int(count * _CALL_SECONDS / max(seconds, 1e-9))
            # A short stretch is mostly overhead, and says nothing against a longer one.
            if count >= self.rounds or seconds > _CALL_SECONDS:
                self.rounds = max(1, min(fitting, 4 * count))
