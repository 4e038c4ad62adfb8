"""EVILL (Janz, Liu, Ayoub and Szepesvari, 2024). docs/baselines.md gives its steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.core import Core
from ..engine.policy import Policy
from ..inputs import _checks
from ..io.archive import Archive, State
from ..kernels.calls import DirectCall
from ..kernels.model.newton import Prior, newton_fit, newton_work
from ..kernels.model.samples import PROBE
from ..kernels.policies.evill import Evill, evill_book, play_evill
from ..kernels.policies.posterior import draw_work, posterior_draws
from ..kernels.vector.layout import square_matrix, unpadded
from ..problem import Problem
from .constants import SLOW_ROUND, check_ridge, ridge_for
from .estimates import EstimateCore
from .samples import Samples, bytes_per_sample
from .thompson import MOST_PROBABILITY_DRAWS, Sampling

_newton_fit = DirectCall(newton_fit)


@dataclass(frozen=True)
class EVILL(Policy):
    """In each round, add a random linear term to the ridge objective, and play the best arm for its minimum.

    A round takes time in proportion to the number of different samples.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto".
    radius_scale : multiplies the random term.
    probability_draws : the fits behind `probabilities` and logged propensities. They change no choice.
    """

    name = "evill"

    regularization: float | str = "auto"
    radius_scale: float = 1.0
    probability_draws: int = 1000

    def __post_init__(self) -> None:
        self._check(
            regularization=check_ridge,
            radius_scale=_checks.non_negative,
            probability_draws=_checks.up_to(MOST_PROBABILITY_DRAWS),
        )

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        core = _SamplingCore(self, problem, horizon)
        core.begin_sampling(seed, self.probability_draws)
        return core

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        return bytes_per_sample(problem.dim)

    def _memory(self, problem: Problem, horizon: int, n_arms: int) -> int:
        trials = 8 * self.probability_draws * posterior_draws(problem.n_outcomes * problem.dim)
        return super()._memory(problem, horizon, n_arms) + trials


class _EvillCore(EstimateCore):
    loop = play_evill
    updates_every_round = True
    first_rounds = 64

    def __init__(self, policy: EVILL, problem: Problem, horizon: int | None) -> None:
        super().__init__(policy.name, problem, ridge_for(problem, policy.regularization))
        shape, size, ridge = self.theta.shape, self.theta.size, self.regularization
        self._spread, self._most_arms = policy.radius_scale, 1
        self._samples = Samples(problem.dim, horizon, may_pool=True)
        self._samples.reserve(PROBE)
        store, newton = self._samples.store, newton_work(*shape)
        store.book["pooled"], prior = True, Prior(np.zeros(shape), square_matrix(size, ridge))
        book = evill_book(fit_address=_newton_fit.address(self.theta, store.matrix, 0, prior, newton))
        information, work = square_matrix(size, ridge), draw_work(*shape, 1)
        self._state = Evill(book, self.acting(), information, store, prior, newton, work)

    def scales(self) -> tuple[float, float]:
        return self._spread, 0.0

    def loop_state(self, most_arms: int, n_samples: int) -> Evill:
        if most_arms > self._most_arms:
            self._most_arms = most_arms
            self._state = self._state._replace(work=draw_work(*self.theta.shape, most_arms))
        self._samples.reserve(n_samples)
        if self._state.samples is not self._samples.store:
            self._state = self._state._replace(samples=self._samples.store)
        return self._state

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "radius": self._spread}

    def state(self) -> State:
        return {**super().state(), "information": unpadded(self._state.information), **self._samples.state()}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        archive.fill("information", unpadded(self._state.information))
        self._samples.restore(archive)
        self._samples.store.book["held"], self._state.book["indexed"] = self.n_samples, False


class _SamplingCore(Sampling, _EvillCore):
    def is_slow(self) -> bool:
        fits = 1 if self._trials is None else len(self._trials)
        return fits * self._samples.count * self.theta.size**2 > SLOW_ROUND or super().is_slow()
