"""Greedy play, which never explores."""

from dataclasses import dataclass

from ..engine.agent import Plan
from ..kernels.policies.optimism import Optimistic
from ..problem import Problem
from .laplace import LaplacePolicy


@dataclass(frozen=True)
class Greedy(LaplacePolicy):
    """Play the arm with the largest mean under the ridge estimate.

    Parameters
    ----------
    regularization : the ridge, lambda; "auto" suits it to `param_bound`.
    switch_factor : refit only when det H has grown by this factor; None refits after every sample.
    refit : "full" fits all samples again; "incremental" folds new ones into a quadratic summary of the old;
        "buffered" is full until `buffer_size` samples are held, and then incremental.
    buffer_size : the most samples that an incremental refit holds between two switches.
    update_every : update after exactly this many outcomes, and each time as many more; "manual" for never.
    max_updates : spread at most this many updates over the horizon: see `update_schedule`.
    batch_ends : update after each of these numbers of outcomes; "manual" for never.
    half_life : an outcome counts half as much once this many more have arrived.
    epsilon : the chance of playing a uniformly drawn arm, which lets the log score other policies.
    """

    name = "greedy"

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        return self._plan_with(Optimistic, problem, horizon)
