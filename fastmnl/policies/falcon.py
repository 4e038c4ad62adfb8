"""FALCON (Simchi-Levi and Xu, 2020). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.core import Actor, Core
from ..engine.policy import Policy
from ..engine.shortcut import RowCore, RowPlayer
from ..inputs import _checks
from ..inputs._limits import MAX_HORIZON
from ..kernels.calls import DirectCall
from ..kernels.model.likelihood import likelihood_work
from ..kernels.policies.falcon import Falcon, play_falcon
from ..kernels.policies.inverse_gaps import catalog_means, choose_by_gaps, choose_offers_by_gaps, gap_work
from ..kernels.vector.layout import ArmSets, Plays, lane_vector, pack_rows
from ..kernels.world.catalog import Catalog, Offers
from ..problem import Problem
from .constants import check_ridge, ridge_for
from .optimistic import SwitchingActor, Work
from .samples import DEFAULT_BUFFER_SIZE, bytes_per_sample
from .squarecb import reward_span
from .switching import SwitchingCore, SwitchingRule
from .updating import Schedule

_choose_by_gaps, _catalog_means = DirectCall(choose_by_gaps), DirectCall(catalog_means)
_choose_offers = DirectCall(choose_offers_by_gaps)


@dataclass(frozen=True)
class FALCON(Policy):
    """Play each arm with a chance that falls with its estimated gap, and refit only between epochs.

    With a horizon T there are about log2 log2 T epochs. Without one, each is as long as all before it.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto".
    rate : c in g = c sqrt(N n / (Kd + ln(m ln(n) / delta))), for epoch m after n samples; see `SquareCB`.
        With the published 1 / 30, play is close to uniform.
    delta : the failure probability in g.
    doubling : use the doubling epochs even if there is a horizon.
    refit, buffer_size : as for `Greedy`.
    """

    name = "falcon"

    regularization: float | str = "auto"
    rate: float = 64.0
    delta: float = 0.05
    doubling: bool = False
    refit: str = "full"
    buffer_size: int = DEFAULT_BUFFER_SIZE

    def __post_init__(self) -> None:
        self._check(
            regularization=check_ridge,
            rate=_checks.non_negative,
            delta=_checks.fraction,
            doubling=_checks.flag,
            refit=_checks.one_of("full", "incremental", "buffered"),
            buffer_size=_checks.whole,
        )

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return _FalconCore(self, problem, horizon)

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        return bytes_per_sample(problem.dim) if self.refit == "full" else 0


def _epoch_ends(horizon: int | None) -> list[int]:
    """Of all epochs but the last: ceil(2 T^(1 - 2^-m)), or 2^m without a horizon."""
    if horizon is None:
        return [2**epoch for epoch in range(1, MAX_HORIZON.bit_length())]
    # The margin keeps a power that is a whole number from rounding up.
    ends = (math.ceil(2 * horizon ** (1 - 0.5**epoch) * (1 - 1e-14)) for epoch in range(1, 8))
    return sorted({end for end in ends if end < horizon})


class _FalconCore(SwitchingCore, RowCore):
    loop = play_falcon

    def __init__(self, policy: FALCON, problem: Problem, horizon: int | None) -> None:
        ends = np.array(_epoch_ends(None if policy.doubling else horizon), np.int64)
        ridge, schedule = ridge_for(problem, policy.regularization), Schedule(times=ends)
        rule = SwitchingRule(ridge, 0.0, math.log(2), schedule, policy.refit, policy.buffer_size)
        super().__init__(policy.name, problem, horizon, rule)
        error = self.theta.size + np.log(np.arange(2, len(ends) + 2) * np.log(ends)) - math.log(policy.delta)
        self._policy = policy
        self._rates = np.append(0.0, policy.rate * np.sqrt(ends / error) / reward_span(problem))

    def _with_work(self, most_arms: int) -> Falcon:
        return Falcon(self.switching, gap_work(len(self.theta), most_arms), self._rates)

    def rate(self) -> float:
        return self._rates.item(self.switching.times.searchsorted(self.n_samples, "right"))

    def actor(self) -> Actor:
        return _GapActor(self, self.rate())

    def row_player(self, catalog: Catalog, n_drawn: int) -> RowPlayer:
        return _GapPlayer(self, catalog, n_drawn)

    def settings(self) -> dict[str, Any]:
        shared = super().settings()
        kept = {name: shared[name] for name in ("regularization", "update_times", "refit", "buffer_size")}
        return {**kept, "rate": self._policy.rate, "delta": self._policy.delta}


class _GapActor(SwitchingActor):
    def __init__(self, core: SwitchingCore, rate: float) -> None:
        super().__init__(core)
        self._rate = rate

    def workspace(self, most_arms: int) -> Work:
        shape = self.estimate.theta.shape
        return Work(gap_work(shape[0], most_arms), likelihood_work(*shape))

    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: Work) -> None:
        _choose_by_gaps(self.estimate, self._rate, sets, plays, first, stop, work.choosing)


class _GapPlayer(RowPlayer):
    def __init__(self, core: _FalconCore, catalog: Catalog, n_drawn: int) -> None:
        self._core, self._catalog, self._n_items = core, catalog, len(catalog.items)
        self._means = lane_vector(len(catalog.users) * self._n_items)
        self._work = gap_work(len(core.theta), n_drawn or self._n_items)

    def renew(self) -> None:
        core, pack = self._core, pack_rows(self._core.problem.dim)
        _catalog_means(core.acting(), self._catalog, core.arm_scale, pack, self._means, self._work)

    def choose(self, offers: Offers, sets: ArmSets, plays: Plays) -> int:
        _choose_offers(self._means, self._n_items, self._core.rate(), offers, sets, plays, self._work)
        return len(plays.chosen)
