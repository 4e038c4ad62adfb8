"""Uniform play."""

from typing import Any

from ..jit import kernel
from ..play.policy import ALL_SCORES, PolicyState
from ..play.rounds import Feedback, Rounds
from ..state.fields import constant, derived, link
from ..status import OK
from ..vector.layout import NO_LIMIT


class Blind(PolicyState):
    choose: Any = link(lambda n: choose)
    learn: Any = link(lambda n: learn)
    cache_use: int = constant(ALL_SCORES)
    lookahead: int = derived(NO_LIMIT)
    until_update: int = derived(NO_LIMIT)
    n_stages: int = derived(0)


@kernel
def choose(state: Blind, rounds: Rounds, first: int, stop: int) -> int:
    for t in range(first, stop):
        start, n_arms = rounds.starts[t], rounds.starts[t + 1] - rounds.starts[t]
        rounds.chosen[t] = int(rounds.draws[t, 0] * n_arms)
        for lane in range(start, start + n_arms if len(rounds.probabilities) else start):
            rounds.probabilities[lane] = 1.0 / n_arms
    return stop


@kernel
def learn(state: Blind, queue: Feedback, first: int, stop: int) -> int:
    state.n_samples += stop - first
    return OK
