"""Rarely switching LinUCB (Abbasi-Yadkori, Pal and Szepesvari, 2011). docs/baselines.md gives its steps."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.core import Actor, Core
from ..engine.policy import Policy
from ..engine.shortlisting import Shortlisting
from ..inputs import _checks
from ..io.archive import Archive, State
from ..kernels.calls import DirectCall
from ..kernels.model.widths import Estimate
from ..kernels.play.shortlists import Bounds
from ..kernels.policies.linucb import (
    Index,
    Linear,
    choose_by_index,
    linear_book,
    linear_lasts,
    linear_radius,
    play_linear,
)
from ..kernels.policies.optimism import CHUNK_LANES
from ..kernels.vector.layout import ArmSets, Floats, Plays, lane_matrix, lane_vector, square_matrix, unpadded
from ..problem import Problem, unit_param_bound
from .catalog_bounds import catalog_scores
from .constants import THRESHOLD_SLACK, check_ridge, ridge_for
from .squarecb import reward_span

_choose_by_index, _lasts, _radius = map(DirectCall, (choose_by_index, linear_lasts, linear_radius))


@dataclass(frozen=True)
class LinUCB(Policy):
    """Take the mean reward to be linear in the arm, play optimistically, and refit rarely.

    Its `theta` is the shortest parameter under which the mean reward has the fitted slope at x = 0.

    Parameters
    ----------
    regularization : the ridge, lambda, or "auto".
    radius_scale : multiplies the radius.
    switch_factor : refit when det V has grown by this factor.
    delta : the failure probability in the radius.
    """

    name = "linucb"

    regularization: float | str = "auto"
    radius_scale: float = 1.0
    switch_factor: float = 2.0
    delta: float = 0.05

    def __post_init__(self) -> None:
        self._check(
            regularization=check_ridge,
            radius_scale=_checks.non_negative,
            switch_factor=_checks.switch_factor,
            delta=_checks.fraction,
        )

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return _LinearCore(self, problem)


def _scores(most_arms: int) -> Floats:
    return lane_vector(max(most_arms, CHUNK_LANES))


def _index_parts(index: Estimate, features: Floats, count: int) -> tuple[Floats, Floats]:
    arms = features[:, :count]
    return index.theta[0] @ arms, index.first_scale * np.linalg.norm(unpadded(index.root) @ arms, axis=0)


class _LinearActor(Actor):
    def __init__(self, index: Index, radius: float) -> None:
        self._index = Index(index.weights.copy(), index.root.copy())
        self._radius = radius

    def workspace(self, most_arms: int) -> Floats:
        return _scores(most_arms)

    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: Floats) -> None:
        _choose_by_index(self._index, self._radius, sets, plays, first, stop, work)


class _LinearCore(Shortlisting):
    loop = play_linear

    def __init__(self, policy: LinUCB, problem: Problem) -> None:
        super().__init__(policy.name, problem)
        dim, ridge, scale = problem.dim, ridge_for(problem, policy.regularization), policy.radius_scale
        self._policy, self._ridge, self._most_arms = policy, ridge, 1
        # At x = 0 all outcomes are equally likely. These are the mean reward there, and its slopes.
        rewards = np.append(0.0, self.rewards)
        self._intercept = float(rewards.mean())
        self._slopes = (self.rewards - self._intercept) / len(rewards)
        book = linear_book(
            factor=policy.switch_factor ** (1 - THRESHOLD_SLACK),
            noise=scale * reward_span(problem) / 2,
            confidence=-2 * math.log(policy.delta),
            bias=scale * math.sqrt(ridge) * unit_param_bound(problem) * math.hypot(*self._slopes),
        )
        index, root = (
            Index(lane_vector(dim), square_matrix(dim, ridge**-0.5)),
            square_matrix(dim, ridge**-0.5),
        )
        targets = rewards - self._intercept
        self._state = Linear(book, index, root, lane_vector(dim), targets, lane_matrix(3, dim), _scores(1))

    def loop_state(self, most_arms: int, n_samples: int) -> Linear:
        if most_arms > self._most_arms:
            self._most_arms, self._state = most_arms, self._state._replace(scores=_scores(most_arms))
        return self._state

    def estimate(self) -> Floats:
        length, weights = math.hypot(*self._slopes) or 1.0, self._state.frozen.weights[: self.problem.dim]
        return np.outer(self._slopes / length, weights / length) / self.arm_scale

    def lasts(self) -> int:
        return _lasts(self._state.book, self.n_samples, self.problem.dim)

    def actor(self) -> _LinearActor:
        return _LinearActor(self._state.frozen, _radius(self._state.book))

    def _index(self) -> Estimate:
        weights, root = self._state.frozen
        return Estimate(weights[None, : self.problem.dim], root, self.rewards, _radius(self._state.book), 0.0)

    def bounds(self, sets: ArmSets) -> tuple[Floats, Floats]:
        linear, widths = _index_parts(self._index(), sets.features, sets.starts.item(1))
        return self._intercept + linear, widths

    def catalog_bounds(self, users: Floats, items: Floats) -> Bounds:
        linear, widths, slack = catalog_scores(self._index(), users, items, _index_parts)
        scores = (linear + widths)[None]
        return Bounds(scores, scores, slack)

    def settings(self) -> dict[str, Any]:
        radius, factor = _radius(self._state.book), self._policy.switch_factor
        return {"regularization": self._ridge, "radius": radius, "switch_factor": factor}

    def _arrays(self) -> dict[str, Floats]:
        state, dim = self._state, self.problem.dim
        frozen = {"weights": state.frozen.weights[:dim], "frozen_root": unpadded(state.frozen.root)}
        return {**frozen, "moments": state.moments[:dim], "inverse_root": unpadded(state.root)}

    def state(self) -> State:
        book = self._state.book
        return {**super().state(), **self._arrays(), "log_det": book["log_det"], "growth": book["growth"]}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        for name, array in self._arrays().items():
            archive.fill(name, array)
        for name, least in (("log_det", 0.0), ("growth", 1.0)):
            if archive.number(name) < least:
                raise archive.damaged(name)
            self._state.book[name] = archive.number(name)
