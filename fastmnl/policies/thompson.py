"""Thompson sampling from the Laplace approximation of the posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.core import Actor, Core
from ..engine.feed import Feed
from ..inputs import _checks
from ..kernels.calls import DirectCall
from ..kernels.model.likelihood import likelihood_work
from ..kernels.policies.posterior import choose_by_draws, draw_work, posterior_draws
from ..kernels.policies.thompson import Drawing, play_drawing
from ..kernels.vector.layout import ArmSets, Floats, Plays
from ..problem import Problem
from ..support.streams import Purpose, Stream
from .laplace import LaplaceCore, LaplacePolicy
from .optimistic import SwitchingActor, Work
from .switching import SwitchingCore

_choose_by_draws = DirectCall(choose_by_draws)

MOST_PROBABILITY_DRAWS = 1_000_000


@dataclass(frozen=True)
class Thompson(LaplacePolicy):
    """Draw a parameter from Normal(theta, radius_scale^2 H^-1) in each round, and play the best arm for it.

    Parameters
    ----------
    regularization, switch_factor, refit, buffer_size, update_every, max_updates, half_life, epsilon :
        as for `Greedy`.
    radius_scale : multiplies the posterior's standard deviation.
    probability_draws : the draws behind `probabilities` and logged propensities. They change no choice.
    """

    name = "thompson"

    radius_scale: float = 1.0
    probability_draws: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(
            radius_scale=_checks.non_negative, probability_draws=_checks.up_to(MOST_PROBABILITY_DRAWS)
        )

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        core: Sampling
        if self._folds_each_sample():
            core = _EveryRound(self, problem, self.radius_scale)
        else:
            core = _Rarely(self.name, problem, horizon, self._rule(problem, horizon, self.radius_scale))
        core.begin_sampling(seed, self.probability_draws)
        return core

    def _memory(self, problem: Problem, horizon: int, n_arms: int) -> int:
        trials = 8 * self.probability_draws * posterior_draws(problem.n_outcomes * problem.dim)
        return super()._memory(problem, horizon, n_arms) + trials


class Sampling(Core):
    """Probabilities by Monte Carlo. The round's own draw is a trial, so the played arm's is not 0."""

    def begin_sampling(self, seed: int, n_trials: int) -> None:
        self.draws_per_round, self._seed, self._n_trials = posterior_draws(self.theta.size), seed, n_trials
        self._stream: Stream | None = None
        self._trials: Floats | None = None

    def loop_state(self, most_arms: int, n_samples: int) -> Any:
        state = super().loop_state(most_arms, n_samples)  # type: ignore[safe-super]
        return (
            state if self._trials is None else state._replace(work=state.work._replace(trials=self._trials))
        )

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        self._trials = None
        if len(plays.probabilities) and first < stop:
            self._stream = self._stream or Stream(self._seed, Purpose.PROBABILITIES)
            self._trials, stop = np.empty((self._n_trials, self.draws_per_round)), first + 1
            self._stream.fill(self.n_selected * self._trials.size, self._trials)
            self._trials[0] = plays.draws[first, : self.draws_per_round]
        return super().play(sets, most_arms, plays, first, stop, feed)


class _EveryRound(Sampling, LaplaceCore):
    pass


class _Rarely(Sampling, SwitchingCore):
    loop = play_drawing

    def _with_work(self, most_arms: int) -> Drawing:
        return Drawing(self.switching, draw_work(*self.theta.shape, most_arms))

    def actor(self) -> Actor:
        return _DrawingActor(self)


class _DrawingActor(SwitchingActor):
    def workspace(self, most_arms: int) -> Work:
        n_outcomes, dim = self.estimate.theta.shape
        return Work(draw_work(n_outcomes, dim, most_arms), likelihood_work(n_outcomes, dim))

    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: Work) -> None:
        _choose_by_draws(self.estimate, sets, plays, first, stop, work.choosing)
