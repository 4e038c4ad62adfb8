"""What a run gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..io.archive import versions
from ..kernels.vector.layout import Floats, Integers
from .log import Log

if TYPE_CHECKING:
    import pandas as pd

# What every result can be drawn by. No track may take one of these names.
CURVES = ("regret", "uniform_regret", "reward", "updates")


class Batch(NamedTuple):
    """One batch of B-MNL-CB."""

    length: int
    regret: float
    mean_survivors: float


class Tracked(NamedTuple):
    """Quantities measured during a run, as plain arrays, so that a run need not import pandas."""

    rounds: Integers
    values: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Result:
    """One run of a policy in an environment.

    Attributes
    ----------
    policy, env : the name and settings of each.
    rounds : the rounds at which the curves are recorded: about a thousand at most, ending at the horizon.
    regret : cumulative regret at those rounds.
    uniform_regret : the expected cumulative regret of uniform play on the same arm sets.
    reward : the cumulative reward really earned.
    update_rounds : the samples seen at each policy update; a range if that is every round, or if they are
        evenly spaced and very many.
    theta : the estimate that the policy last acted on, (K, d); None if a user's policy has none.
    seconds : the run's wall-clock time.
    cpu_seconds : the processor time of the threads that played it; None if a file did not store it.
    batches : for B-MNL-CB, each batch's length, regret and mean number of surviving arms.
    log : every round, with record="all"; otherwise None.
    settings : the constants in force, to which the policy's preset and defaults resolved.
    tracks : what `track=` asked for, as a DataFrame indexed by round.
    code : digests of the user's own code in the run, by part: policy, env and track.
    versions : the libraries and the type of CPU that played the run.
    """

    policy: dict[str, Any]
    env: dict[str, Any]
    horizon: int
    seed: int
    delay: int
    rounds: Integers = field(repr=False)
    regret: Floats = field(repr=False)
    uniform_regret: Floats = field(repr=False)
    reward: Floats = field(repr=False)
    update_rounds: Sequence[int] = field(repr=False)
    theta: Floats | None = field(repr=False)
    seconds: float
    batches: tuple[Batch, ...] = field(default=(), repr=False)
    log: Log | None = field(default=None, repr=False)
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    tracked: Tracked | None = field(default=None, repr=False)
    code: dict[str, str] = field(default_factory=dict, repr=False)
    versions: dict[str, str] = field(default_factory=versions, repr=False)
    cpu_seconds: float | None = field(default=None, repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Through the constructor, which fills in the fields that an older pickle lacks.
        older: dict[str, Any] = {"versions": {}}
        Result.__init__(self, **older | state)

    @property
    def tracks(self) -> "pd.DataFrame":
        import pandas as pd

        rounds, values = self.tracked or ((), {})
        return pd.DataFrame(values, index=pd.Index(rounds, dtype="int64", name="round"))

    @property
    def total_regret(self) -> float:
        return float(self.regret[-1])

    @property
    def total_uniform_regret(self) -> float:
        return float(self.uniform_regret[-1])

    @property
    def total_reward(self) -> float:
        return float(self.reward[-1])

    @property
    def n_updates(self) -> int:
        return len(self.update_rounds)

    @property
    def chosen(self) -> Integers:
        """The index of the arm played in each round. Needs record="all"."""
        return self._full_log().chosen

    @property
    def outcomes(self) -> Integers:
        """The outcome of each round. Needs record="all"."""
        return self._full_log().outcomes

    @property
    def arms(self) -> Floats:
        """The arm sets, (T, N, d). Needs record="all"."""
        return self._full_log().arms

    def _full_log(self) -> Log:
        if self.log is None:
            raise ValueError('this run kept no single rounds; pass record="all"')
        return self.log
