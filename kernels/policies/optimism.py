"""Playing the largest mean + width under a fixed estimate."""

import math
from typing import Any

from ..calls import call
from ..jit import helper, inline, kernel
from ..model.screen import ScreenWork, prepare_screen, screen, screen_shapes
from ..model.widths import Estimate
from ..play.arms import copy_arm
from ..play.choice import (
    at_least,
    chunk_end,
    chunk_lanes,
    count_at_least,
    largest_in,
    pick_best,
    play_best,
    play_only,
)
from ..play.policy import HIGHEST
from ..play.rounds import Rounds
from ..state.base import State
from ..state.fields import constant, lane_shape, link, part, scratch
from ..status import OK
from ..vector.layout import Floats, Integers, leading
from ..vector.simd import LANES, load, lowest_bit, store
from .estimating import Estimating, acting
from .frozen import Frozen, bound_root


class Scores(State):
    # The extra pack lets one round be scored in front of a whole chunk's scores.
    means: Floats = scratch(lambda n: lane_shape(chunk_lanes(n) + LANES))
    scores: Floats = scratch(lambda n: lane_shape(chunk_lanes(n) + LANES))


class Optimistic(Frozen):
    choose: Any = link(lambda n: choose)
    settle: Any = link(lambda n: settle if n.with_threads else None)
    cache_use: int = constant(HIGHEST)
    work: Scores = part()
    screen: ScreenWork = scratch(lambda n: screen_shapes(n.n_outcomes, n.dim))
    # The arms that are still in the running, and where each came from.
    shortlist: Floats = scratch(lambda n: lane_shape(n.dim + n.n_outcomes, chunk_lanes(n)))
    origins: Integers = scratch(lambda n: (chunk_lanes(n),))
    # The rounds that have a shortlist, and where each one's begins.
    open_rounds: Integers = scratch(lambda n: (chunk_lanes(n),))
    open_starts: Integers = scratch(lambda n: (chunk_lanes(n) + 1,))


@helper
def _score_exactly(
    state: Estimating, estimate: Estimate, features: Floats, start: int, stop: int, work: Scores
) -> None:
    call(state.score, estimate, features, start, stop, work.means, work.scores, state.width_work)
    for at in range(0, stop - start, LANES):
        store(load(work.means, at) + load(work.scores, at), work.scores, at)


@helper
def choose_exactly(state: Estimating, rounds: Rounds, first: int, end: int, work: Scores) -> None:
    """Choose a chunk of rounds from the exact scores of all their arms."""
    base = rounds.starts[first]
    _score_exactly(state, acting(state), rounds.features, base, rounds.starts[end], work)
    for t in range(first, end):
        play_best(rounds, t, work.scores, rounds.starts[t] - base)


@inline
def _shortlist(state: Optimistic, rounds: Rounds, first: int, end: int) -> int:
    """Settle the rounds in which one arm alone can reach the best mean. List the others, and count them."""
    base, n_open, listed, work = rounds.starts[first], 0, 0, state.work
    for t in range(first, end):
        start, stop = rounds.starts[t] - base, rounds.starts[t + 1] - base
        floor = largest_in(work.means, start, stop)
        contenders, arm = count_at_least(work.scores, start, stop, floor)
        play_only(rounds, t, arm)
        if contenders > 1:
            for at in range(start, stop, LANES):
                found = at_least(work.scores, at, stop, floor)
                while found:
                    lane = state.origins[listed] = base + at + lowest_bit(found)
                    copy_arm(rounds.features, lane, state.shortlist, listed, len(rounds.features))
                    listed += 1
                    found &= found - 1
            state.open_rounds[n_open] = t
            n_open += 1
            state.open_starts[n_open] = listed
    return n_open


@inline
def _choose_screened(state: Optimistic, rounds: Rounds, first: int, end: int) -> None:
    """As `choose_exactly`, but skip the widths that cannot matter."""
    work, starts = state.work, state.open_starts
    screen(rounds.features, rounds.starts[first], rounds.starts[end], work.means, work.scores, state.screen)
    n_open = _shortlist(state, rounds, first, end)
    _score_exactly(
        state, acting(state), leading(state.shortlist, len(rounds.features)), 0, starts[n_open], work
    )
    # The means are spent now, so their array can hold the shortlist's probabilities.
    chances = leading(work.means, len(work.means) if len(rounds.probabilities) else 0)
    for entry in range(n_open):
        t, start = state.open_rounds[entry], starts[entry]
        best = pick_best(work.scores, start, starts[entry + 1], rounds.draws[t, 0], chances, start)
        rounds.chosen[t] = state.origins[start + best] - rounds.starts[t]
    for listed in range(starts[n_open] if len(chances) else 0):
        rounds.probabilities[state.origins[listed]] = chances[listed]


@kernel
def choose(state: Optimistic, rounds: Rounds, first: int, stop: int) -> int:
    start, last = rounds.starts[first], rounds.starts[stop]
    if state.radius > 0.0:
        bound_root(state, max(state.until_update, stop - first))
    screening = (state.root_norm < math.inf or state.radius == 0.0) and last - start > LANES
    if screening:
        prepare_screen(acting(state), min(state.root_norm, 1e100), rounds.features, start, last, state.screen)
    while first < stop:
        end = chunk_end(rounds.starts, first, stop)
        if screening:
            _choose_screened(state, rounds, first, end)
        else:
            choose_exactly(state, rounds, first, end, state.work)
        first = end
    return stop


@kernel
def settle(state: Optimistic) -> int:
    bound_root(state, state.until_update)
    return OK
