"""Every round of a run."""

from dataclasses import dataclass

from ..kernels.layout import Floats, Integers


@dataclass(frozen=True, eq=False)
class Log:
    """Logged rounds. Where a round has fewer arms than the largest, the rest of its row is zeros."""

    arms: Floats  # (T, N, d)
    chosen: Integers
    outcomes: Integers
    payouts: Floats  # the reward of outcomes 0..K
    n_arms: Integers
    probabilities: Floats | None  # (T, N); None if the policy gave none
    regret: Floats | None  # per round
