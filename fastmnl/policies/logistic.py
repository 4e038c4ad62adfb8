"""What the baselines for logistic bandits (K = 1) share."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..engine.core import Core
from ..engine.policy import Policy
from ..io.archive import Archive, State
from ..kernels.model.logistic import arm_work, measure_arms
from ..kernels.vector.layout import ArmSets, Floats, square_matrix, unpadded
from ..problem import Problem
from .estimates import information_from


class LogisticCore(Core):
    def __init__(self, policy: Policy, problem: Problem) -> None:
        if problem.n_outcomes != 1:
            raise ValueError(
                f"{policy.name} ({type(policy).__name__}) is for logistic bandits and needs n_outcomes = 1, "
                f"not {problem.n_outcomes}; oful-mlogb, thompson and greedy take any n_outcomes"
            )
        super().__init__(policy.name, problem)
        self._most_arms = 0
        self._reward = problem.rewards.item(0)
        # With a negative reward, the best arm has the lowest logit.
        self._sign = -1.0 if self._reward < 0 else 1.0

    def bounds(self, sets: ArmSets) -> tuple[Floats, Floats]:
        """The estimated mean reward of each arm, and how far its upper confidence bound lies above that."""
        count = sets.starts.item(1)
        logits = self.theta[0] @ sets.features[:, :count]
        return self._means(logits), self._widths(sets, logits)

    @abstractmethod
    def _widths(self, sets: ArmSets, logits: Floats) -> Floats:
        """The widths of one arm set, whose estimated logits are given."""

    def _means(self, logits: Floats) -> Floats:
        return self._reward * np.exp(-np.logaddexp(0.0, -logits))

    def _gain(self, logits: Floats, bonus: Floats) -> Floats:
        """What the mean rewards gain when the logits move by `bonus` in their favour."""
        return np.abs(self._means(logits + self._sign * bonus) - self._means(logits))


class EllipsoidCore(LogisticCore):
    """Updates an estimate, and the inverse root of a matrix H around it, with every sample."""

    updates_every_round = True

    def __init__(self, policy: Policy, problem: Problem, ridge: float) -> None:
        super().__init__(policy, problem)
        self._ridge, self._root = ridge, square_matrix(problem.dim, ridge**-0.5)

    @abstractmethod
    def _radius(self) -> float: ...

    def _bonus(self, sets: ArmSets, count: int) -> Floats:
        """The radius times |x|_(H^-1)."""
        work = arm_work(count)
        measure_arms(self.theta[0], self._root, sets.features, 0, count, work)
        return self._radius() * work.norms[:count]

    def _widths(self, sets: ArmSets, logits: Floats) -> Floats:
        return self._gain(logits, self._bonus(sets, len(logits)))

    def information(self) -> Floats:
        return information_from(self._root)

    def settings(self) -> dict[str, Any]:
        return {"regularization": self._ridge, "radius": self._radius()}

    def state(self) -> State:
        return {**super().state(), "inverse_root": unpadded(self._root)}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        archive.fill("inverse_root", unpadded(self._root))
