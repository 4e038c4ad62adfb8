"""Playing the largest mean + width under the current H, which changes with every sample."""

import math
from typing import Any

import numpy as np

from ..engine.feed import Feed
from ..errors import PrecisionError
from ..io.archive import Archive, State
from ..kernels.algebra.small import invert_small
from ..kernels.calls import DirectCall
from ..kernels.policies.frozen import Frozen
from ..kernels.policies.live import play_live
from ..kernels.policies.live_sums import Summing, live_sums, play_summing
from ..kernels.policies.optimism import score_work
from ..kernels.vector.layout import ArmSets, Plays, unpadded
from ..problem import Problem
from .switching import SwitchingCore, SwitchingRule

# Up to this many parameters, a factorisation costs about as much as an update of the root.
LARGEST_SUMMED = 10
# A running sum of T samples may be off by T^2 times this, which must stay small beside the ridge.
_ROUNDING, _SHARE_OF_RIDGE = 1e-16, 1e-3

_invert_small = DirectCall(invert_small)


class LiveCore(SwitchingCore):
    """Updates the inverse root of H."""

    loop, frozen = play_live, False

    def _with_work(self, most_arms: int) -> Any:
        return Frozen(self.switching, score_work(*self.theta.shape, most_arms))

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        self.book["scored"] = 0
        return super().play(sets, most_arms, plays, first, stop, feed)


class SummingCore(LiveCore):
    """Updates H itself. Outside the loop its root is up to date."""

    loop = play_summing

    def __init__(self, name: str, problem: Problem, horizon: int | None, rule: SwitchingRule) -> None:
        super().__init__(name, problem, horizon, rule)
        self._sums = live_sums(*self.theta.shape)

    def _with_work(self, most_arms: int) -> Summing:
        return Summing(self.switching, score_work(*self.theta.shape, most_arms), self._sums)

    def _run_loop(self, sets: ArmSets, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        end = super()._run_loop(sets, plays, first, stop, feed)
        book, sums = self.book, self._sums
        if self.n_samples not in (sums.book["rooted_at"], book["switched_at"]):
            if math.isnan(log_det := _invert_small(self.switching.tested, self.root, sums.scratch)):
                raise PrecisionError
            book["allowance"], sums.book["rooted_at"] = book["threshold"] - log_det, self.n_samples
        return end

    def state(self) -> State:
        summed = {"summed_information": unpadded(self.switching.tested), "threshold": self.book["threshold"]}
        return super().state() | summed

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        book, summed = self.book, unpadded(self.switching.tested)
        self._sums.book["rooted_at"], self._sums.book["measured_at"] = self.n_samples, -1
        if archive.header["format_version"] > 1:
            archive.fill("summed_information", summed)
            book["threshold"] = archive.number("threshold")
        elif (np.diagonal(self.root) > 0).all() and not np.triu(self.root, 1).any():
            summed[:] = self.information()
            book["threshold"] = book["allowance"] - 2 * np.log(np.diagonal(self.root)).sum()
        else:
            raise archive.damaged("inverse_root")


def live_core(name: str, problem: Problem, horizon: int | None, rule: SwitchingRule) -> LiveCore:
    precise = horizon is not None and _ROUNDING * horizon**2 <= _SHARE_OF_RIDGE * rule.regularization
    summed = precise and problem.n_outcomes * problem.dim <= LARGEST_SUMMED
    return (SummingCore if summed else LiveCore)(name, problem, horizon, rule)
