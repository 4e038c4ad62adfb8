"""RS-MNL that scores with the current H, which changes with every sample."""

import math

from ..jit import inline
from ..model.information import add_sample
from ..model.ridge import room
from ..model.samples import append
from ..model.widths import Estimate, score_arms
from ..play.choice import play_only, tie_floor
from ..play.loop import Tape, compile_loop
from ..status import CONVERGED, SINGULAR
from ..vector.layout import ArmSets, Book, Plays
from ..vector.simd import (
    LANES,
    bits,
    count_bits,
    first_lanes,
    fma,
    lane_max,
    load,
    lowest_bit,
    maximum,
    splat,
    where,
)
from .frozen import Frozen
from .optimism import ScoreWork, choose_round, chunk_end
from .switching import acting, refit_afresh, switch, until_overdue, until_scheduled, weigh

# Covers the rounding of a width, under an ill-conditioned H too.
_WIDTH_MARGIN = 1e-6


@inline
def score_ahead(
    estimate: Estimate, book: Book, sets: ArmSets, first: int, stop: int, work: ScoreWork
) -> None:
    """Score some of the rounds first..stop. They lie a pack further on, out of the way of `choose_round`."""
    book.scored, book.base = chunk_end(sets.starts, first, stop), sets.starts[first] - LANES
    means, widths, last = work.means[LANES:], work.scores[LANES:], sets.starts[book.scored]
    score_arms(estimate, sets.features, sets.starts[first], last, means, widths, work.width)


@inline
def settle_by_bounds(sets: ArmSets, plays: Plays, t: int, base: int, growth: float, work: ScoreWork) -> bool:
    """Play round t if the scores ahead leave one arm in the running.

    H has since grown by at most the factor 1 + `growth` in any direction, so no width has shrunk by more.
    """
    start, stop = sets.starts[t] - base, sets.starts[t + 1] - base
    shrink, lower = (1.0 - _WIDTH_MARGIN) / (1.0 + growth), splat(-math.inf)
    for at in range(start, stop, LANES):
        score = fma(load(work.scores, at), shrink, load(work.means, at))
        lower = maximum(where(first_lanes(stop - at), score, -math.inf), lower)
    floor, contenders, arm = tie_floor(lane_max(lower)), 0, 0
    for at in range(start, stop, LANES):
        upper = fma(load(work.scores, at), 1.0 + _WIDTH_MARGIN, load(work.means, at))
        found = bits((upper >= floor) & first_lanes(stop - at))
        contenders += count_bits(found)
        arm = at - start + lowest_bit(found) if found else arm
    play_only(sets, plays, t, arm)
    return contenders == 1


@inline
def choose(state: Frozen, n_samples: int, sets: ArmSets, plays: Plays, t: int, stop: int) -> int:
    """Many rounds are scored at once, and again one by one only where that leaves the choice open.

    book.scored must be 0 when the loop is entered.
    """
    book, work, estimate = state.switching.book, state.work, acting(state.switching)
    if t >= book.scored:
        # Over this many rounds det H grows by about a thousandth.
        ahead, book.drift = min(n_samples // (800 * estimate.theta.size), stop - t), 0.0
        if ahead > 1:
            score_ahead(estimate, book, sets, t, t + ahead, work)
    if t >= book.scored or not settle_by_bounds(sets, plays, t, book.base, book.drift, work):
        choose_round(estimate, sets, plays, t, work)
    return t + 1


@inline
def learn(state: Frozen, n_samples: int, tape: Tape, first: int, stop: int) -> tuple[int, int]:
    switching, status = state.switching, CONVERGED
    book, z = switching.book, switching.width_work.z
    if room(switching.ridge) == 0:
        status = refit_afresh(switching, switching.root[:0])
        if status & SINGULAR:
            return first, status
    weight = weigh(switching, tape.samples, first) if len(switching.arm_root) else 1.0
    append(switching.ridge.samples, tape.samples, first, first + 1)
    growth = add_sample(
        switching.theta, tape.samples, first, weight, switching.root, z, switching.update_work
    )
    book.drift += growth * (1.0 + book.drift)
    book.allowance -= math.log1p(growth)
    until = until_scheduled(switching, n_samples) if book.scheduled else until_overdue(switching, n_samples)
    if until == 1 or (not book.scheduled and book.allowance <= 0.0):
        status |= switch(switching, n_samples + 1)
    return first + 1, status


play_live = compile_loop(choose, learn)
