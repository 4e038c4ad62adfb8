"""Greedy play, which never explores."""

from dataclasses import dataclass

from ..problem import Problem
from .base import Learner
from .laplace import EveryRoundLearner, LaplacePolicy
from .switching import SwitchingLearner


@dataclass(frozen=True)
class Greedy(LaplacePolicy):
    """Play the arm with the largest mean under the ridge estimate.

    Parameters
    ----------
    regularization : the ridge, lambda.
    switch_factor : refit only when det H has grown by this factor; None refits after every sample.
    refit : "full" fits all samples again; "incremental" folds new ones into a quadratic summary of the old.
    buffer_size : the most samples that an incremental refit holds between two switches.
    """

    name = "greedy"

    def _start(self, problem: Problem, horizon: int | None, seed: int) -> Learner:
        if self.switch_factor is None:
            return EveryRoundLearner(self, problem, horizon, seed)
        return SwitchingLearner(self, problem, horizon, seed, self._rule(0.0, self.switch_factor))
