"""One way to play a block for each kind of policy: built-in, a user's compiled one, or plain Python."""

import copy
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _checks
from ..environments.base import Block
from ..kernels.layout import ArmSets, Floats, Integers
from ..policies.base import Learner, Policy
from ..problem import Problem

# Fills the chosen arm of each round and, unless that array is empty, each lane's probability.
Player: TypeAlias = Callable[[Block, Integers, Floats], None]


def _has(candidate: Any, *methods: str) -> bool:
    return all(callable(getattr(candidate, method, None)) for method in methods)


def start_learner(policy: Any, problem: Problem, horizon: int, seed: int) -> Any:
    """A fresh learner. An object without `start` is copied, so that runs share nothing."""
    if isinstance(policy, type):
        raise TypeError(f"policy must be an object, not a class: write {policy.__name__}()")
    learner = (
        policy.start(problem, horizon=horizon, seed=seed) if _has(policy, "start") else copy.deepcopy(policy)
    )
    if not (_has(learner, "select", "update") or _has(learner, "play")):
        raise TypeError(
            f"a policy needs `select` and `update`, or `play`; {type(learner).__name__} has neither"
        )
    if isinstance(learner, Learner) and (learner.problem.dim, learner.problem.n_outcomes) != (
        problem.dim,
        problem.n_outcomes,
    ):
        raise ValueError("the learner was started for another dim or n_outcomes than the environment has")
    return learner


def describe_policy(policy: Any) -> dict[str, Any]:
    return policy.describe() if isinstance(policy, Policy) else {"name": type(policy).__name__}


def player_for(learner: Any, problem: Problem, delay: int) -> Player:
    if delay == 0 and isinstance(learner, Learner) and learner.problem.arm_bound >= problem.arm_bound:
        return lambda block, chosen, probabilities: learner._play_block(
            block.sets, block.most_arms, block.truth.outcomes, chosen, probabilities
        )
    if delay == 0 and _has(learner, "play"):
        return lambda block, chosen, probabilities: _play_compiled(learner, block, chosen)
    if not _has(learner, "select", "update"):
        raise TypeError("delay needs a policy with `select` and `update`")
    return _RoundByRound(learner, delay)


def _play_compiled(learner: Any, block: Block, chosen: Integers) -> None:
    # Copies, so that a faulty policy cannot change what the recorder's kernel indexes with.
    starts = block.sets.starts[: block.count + 1]
    sets = ArmSets(block.sets.features.copy(), starts.copy())
    answer = np.asarray(learner.play(sets, block.truth.outcomes.copy()))
    if answer.shape != chosen.shape or answer.dtype.kind not in "iu":
        raise ValueError(
            f"play must return {block.count} integers, not {answer.dtype} of shape {answer.shape}"
        )
    outside = (answer < 0) | (answer >= np.diff(starts))
    if outside.any():
        raise ValueError(f"play chose arm {answer[outside][0]}, which its round does not offer")
    chosen[:] = answer


class _RoundByRound:
    """Calls `select` and `update`. An outcome arrives after `delay` further rounds have been chosen."""

    def __init__(self, learner: Any, delay: int) -> None:
        self._learner, self._delay = learner, delay
        self._pending: deque[tuple[Floats, int]] = deque()

    def __call__(self, block: Block, chosen: Integers, probabilities: Floats) -> None:
        learner, starts = self._learner, block.sets.starts[: block.count + 1].tolist()
        rows = block.sets.features[:, : starts[-1]].T.copy()
        wanted = len(probabilities) > 0 and _has(learner, "probabilities")
        for t in range(block.count):
            arms = rows[starts[t] : starts[t + 1]]
            if wanted:
                probabilities[starts[t] : starts[t + 1]] = policy_probabilities(learner, arms.copy())
            chosen[t] = arm = _checks.whole(
                "the arm from select", learner.select(arms.copy()), 0, len(arms) - 1
            )
            self._pending.append((arms[arm].copy(), block.truth.outcomes.item(starts[t] + arm)))
            if len(self._pending) > self._delay:
                learner.update(*self._pending.popleft())


def policy_probabilities(learner: Any, arms: Floats) -> Floats:
    """Ask any learner for its distribution over `arms`, and check the answer."""
    chances = _checks.finite_floats("probabilities", learner.probabilities(arms), 1)
    if len(chances) != len(arms) or chances.min() < 0 or abs(chances.sum() - 1) > 1e-6:
        raise ValueError(
            f"probabilities must be {len(arms)} non-negative numbers that add up to 1, not {chances}"
        )
    return chances
