"""RS-MNL on certified intervals. docs/guarantee.md states what they promise."""

import math
from typing import Any

import numpy as np

from ..engine.core import Actor
from ..engine.shortlisting import Shortlisting
from ..errors import PrecisionError
from ..io.archive import Archive, State
from ..kernels.calls import DirectCall
from ..kernels.model.widths import Estimate
from ..kernels.play.shortlists import Bounds
from ..kernels.policies.certified import BOUNDLESS, Certified, choose_highest, play_certified
from ..kernels.policies.optimism import score_work
from ..kernels.vector.layout import ArmSets, Floats, Plays, square_matrix, unpadded
from ..problem import Problem
from .estimates import information_from
from .guarantee import catalog_intervals, check_radius, find_set, intervals, means_and_distances, prepare_set
from .optimistic import OptimisticActor, Work
from .switching import SwitchingCore, SwitchingRule

_choose_highest = DirectCall(choose_highest)


class CertifiedCore(SwitchingCore, Shortlisting):
    """Switches as any frozen policy does, and acts on G. The rule's `radius` multiplies that of the set."""

    loop = play_certified

    def __init__(
        self, name: str, problem: Problem, horizon: int | None, rule: SwitchingRule, delta: float
    ) -> None:
        super().__init__(name, problem, horizon, rule)
        self._delta, self._set_work = delta, prepare_set(problem, self.fit.ridge, delta)
        self._set_root, self._found_radius = square_matrix(self.theta.size), np.zeros(1)
        self._certify()

    def _certify(self) -> None:
        self._found_radius[0] = find_set(self.fit.ridge, self._set_root, self._set_work)
        if math.isnan(self._found_radius[0]):
            self._found_radius[0] = BOUNDLESS
            raise PrecisionError

    def _with_work(self, most_arms: int) -> Certified:
        work = score_work(*self.theta.shape, most_arms)
        return Certified(self.switching, work, self._set_root, self._found_radius, self._set_work)

    def acting(self) -> Estimate:
        return Estimate(
            self.theta, self._set_root, self.rewards, self._radius * self._found_radius.item(), 0.0
        )

    def actor(self) -> Actor:
        return _CertifiedActor(self)

    def catalog_bounds(self, users: Floats, items: Floats) -> Bounds:
        _, highs, slack = catalog_intervals(self.acting(), users, items)
        return Bounds(highs[None], highs[None], slack)

    def interval(self, sets: ArmSets) -> tuple[Floats, Floats]:
        return intervals(self.acting(), sets.features, sets.starts.item(1))

    def bounds(self, sets: ArmSets) -> tuple[Floats, Floats]:
        return means_and_distances(self.acting(), sets.features, sets.starts.item(1))

    def information(self) -> Floats:
        return information_from(self._set_root)

    def refit(self, radius: float | None) -> None:
        check_radius(radius)
        super().refit(None)

    def _refit(self, radius: float | None) -> None:
        try:
            super()._refit(radius)
        finally:  # Whatever happens, a new estimate must not keep the old set.
            self._certify()

    def settings(self) -> dict[str, Any]:
        radius = self.acting().first_scale
        return {**super().settings(), "radius": radius, "second_order": True, "delta": self._delta}

    def state(self) -> State:
        found = {"set_inverse_root": unpadded(self._set_root), "set_radius": self._found_radius}
        return super().state() | found

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        archive.fill("set_inverse_root", unpadded(self._set_root))
        archive.fill("set_radius", self._found_radius)
        if self._radius != self.rule.radius or not 0 < self._found_radius[0] <= BOUNDLESS:
            raise archive.damaged("radius")


class _CertifiedActor(OptimisticActor):
    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: Work) -> None:
        _choose_highest(self.estimate, sets, plays, first, stop, work.choosing)
