"""The base of cores that act on one estimate, with a confidence width."""

import numpy as np

from ..engine.core import Core
from ..io.archive import Archive, State
from ..kernels.calls import DirectCall
from ..kernels.model.widths import Estimate, score_arms, width_work
from ..kernels.vector.layout import ArmSets, Floats, lane_vector, square_matrix, unpadded
from ..problem import Problem

_score_arms = DirectCall(score_arms)


def means_and_widths(estimate: Estimate, features: Floats, count: int) -> tuple[Floats, Floats]:
    means, widths = lane_vector(count), lane_vector(count)
    _score_arms(estimate, features, 0, count, means, widths, width_work(*estimate.theta.shape))
    return means[:count].copy(), widths[:count].copy()


def information_from(root: Floats) -> Floats:
    """H, from its inverse root."""
    factor = np.linalg.inv(unpadded(root))
    return factor @ factor.T


class EstimateCore(Core):
    """`root` is the inverse root of the H that it acts on."""

    def __init__(self, name: str, problem: Problem, regularization: float) -> None:
        super().__init__(name, problem)
        self.regularization, self.root = regularization, square_matrix(self.theta.size, regularization**-0.5)

    def scales(self) -> tuple[float, float]:
        """See `width_scales`."""
        raise NotImplementedError

    def acting(self) -> Estimate:
        return Estimate(self.theta, self.root, self.rewards, *self.scales())

    def bounds(self, sets: ArmSets) -> tuple[Floats, Floats]:
        return means_and_widths(self.acting(), sets.features, sets.starts.item(1))

    def information(self) -> Floats:
        return information_from(self.root)

    def settings(self) -> dict[str, object]:
        return {"regularization": self.regularization}

    def state(self) -> State:
        return {**super().state(), "inverse_root": unpadded(self.root)}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        archive.fill("inverse_root", unpadded(self.root))
