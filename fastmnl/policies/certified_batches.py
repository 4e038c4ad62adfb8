"""B-MNL-CB on certified intervals. docs/guarantee.md states what they promise."""

import math
from typing import Any

from ..errors import PrecisionError
from ..io.archive import Archive
from ..kernels.model.confidence import SetWork
from ..kernels.model.widths import Estimate
from ..kernels.vector.layout import ArmSets, Floats
from ..problem import Problem
from .batched import BatchedCore, BatchRule
from .guarantee import catalog_intervals, check_radius, find_set, intervals, means_and_distances, prepare_set


class CertifiedBatches(BatchedCore):
    """Each estimate's root is that of G. The rule's `radius` multiplies that of the confidence set."""

    def __init__(self, name: str, problem: Problem, rule: BatchRule, delta: float) -> None:
        self._delta = delta
        super().__init__(name, problem, rule)
        self._scales[0, 0] *= find_set(self._fit.ridge, self.root, self._memory.state.set_work)
        if math.isnan(self._scales[0, 0]):
            raise PrecisionError

    def _set_work(self) -> SetWork:
        return prepare_set(self.problem, self._fit.ridge, self._delta)

    def interval(self, sets: ArmSets) -> tuple[Floats, Floats]:
        return intervals(self.acting(), sets.features, sets.starts.item(1))

    def bounds(self, sets: ArmSets) -> tuple[Floats, Floats]:
        return means_and_distances(self.acting(), sets.features, sets.starts.item(1))

    def _catalog_intervals(
        self, estimate: Estimate, users: Floats, items: Floats
    ) -> tuple[Floats, Floats, float]:
        return catalog_intervals(estimate, users, items)

    def refit(self, radius: float | None) -> None:
        check_radius(radius)
        super().refit(None)

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "second_order": True, "delta": self._delta}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        if self._given_radius is not None or not self._scales[:, 0].all():
            raise archive.damaged("radii")
