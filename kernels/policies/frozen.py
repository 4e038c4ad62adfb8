"""Learning under a policy that is frozen between switches, so that det H is needed only near one.

The H of the test is summed in chunks at fixed sample counts. So any thread can sum a chunk, and the sums
serve again as the first step of the refit.
"""

import math
from typing import NamedTuple

from ..algebra.linalg import cholesky, copy_matrix, copy_vector
from ..calls import call_at
from ..jit import helper, inline, kernel
from ..model.likelihood import LikelihoodWork, add_sums, write_sums
from ..model.ridge import room
from ..model.samples import append, retract
from ..model.softmax import softmax
from ..model.widths import compute_gram
from ..play.loop import Tape, compile_loop
from ..status import CONVERGED, SINGULAR
from ..vector.layout import ArmSets, Floats, Plays
from ..vector.simd import LANES, Pack, fma, load, splat, store
from .optimism import ScoreWork, choose_frozen
from .switching import (
    Switching,
    acting,
    is_nearby,
    lasts,
    measure_reach,
    refit_afresh,
    switch,
    until_overdue,
    until_scheduled,
    weigh,
)

CHUNK = 512
# Beside the loss in a summary: the switch whose estimate it was made with, and the samples before it.
_SWITCHED_AT, _AFTER = 1, 2


@kernel
def summarise(
    theta: Floats,
    switched_at: int,
    after: int,
    samples: Floats,
    first: int,
    out: Floats,
    work: LikelihoodWork,
) -> None:
    """Write the sums of len(out) chunks, from column `first`, which has `after` samples before it."""
    for chunk in range(len(out)):
        start = first + chunk * CHUNK
        write_sums(theta, samples, start, start + CHUNK, False, out[chunk], work)
        out[chunk, theta.size + 1, _SWITCHED_AT] = switched_at
        out[chunk, theta.size + 1, _AFTER] = after + chunk * CHUNK


@helper
def _sum_untested(state: Switching, n_samples: int, summaries: Floats) -> None:
    """Leave in the refit's work.sums the sums of the columns that `tested` lacks."""
    book, (stored, matrix, _), work = state.book, state.ridge.samples, state.ridge.work
    weighted, last_row = stored.pooled or state.ridge.book.corrected, state.theta.size + 1
    while True:
        stop = stored.count if stored.pooled else min(book.n_summed + CHUNK, stored.count)
        after, found = n_samples - (stored.count - book.n_summed), -1
        for chunk in range(0 if weighted or stop - book.n_summed < CHUNK else len(summaries)):
            tags = summaries[chunk, last_row]
            if tags[_AFTER] == after and tags[_SWITCHED_AT] == book.switched_at:
                found = chunk
        if found >= 0:
            copy_matrix(summaries[found], work.sums)
        else:
            write_sums(state.theta, matrix, book.n_summed, stop, weighted, work.sums, work.likelihood)
        add_sums(state.pending, work.sums)
        if stop == stored.count:
            return
        copy_matrix(work.sums, state.pending)
        book.n_summed = stop


@inline
def _prime(state: Switching) -> None:
    """Let the refit start from the sums of the test, if those cover all that it fits."""
    ridge, size = state.ridge, state.theta.size
    ridge.book.primed = state.book.n_tested == 0 and not ridge.book.corrected and ridge.book.half_life == 0.0
    copy_vector(state.theta.reshape(size), ridge.start.reshape(size), size)


@helper
def _exact_allowance(state: Switching, n_samples: int, summaries: Floats) -> float:
    """How far ln det H is below the threshold; NaN if precision is lost."""
    book, stored, work = state.book, state.ridge.samples.book, state.ridge.work
    state.ridge.book.primed = False
    if is_nearby(state, n_samples) and 2 * stored.count <= state.theta.shape[1]:
        growth = call_at(book.growth_address, 0.0, state.ridge, state.root, state.update_work)
        if not math.isnan(growth):
            return book.log_factor - growth
    _sum_untested(state, n_samples, summaries)
    _prime(state)
    copy_matrix(state.tested, work.hessian)
    add_sums(work.sums, work.hessian)
    allowance = book.threshold - cholesky(work.hessian, work.factor)
    if allowance > 0.0 and stored.count - book.n_summed == CHUNK and not stored.pooled:
        copy_matrix(work.sums, state.pending)
        book.n_summed = stored.count
    return allowance


@inline
def _growth_bound(state: Switching, samples: Floats, at: int) -> Pack:
    """tr(H_last^-1 (A kron xx')) = tr(AM): at least what the sample adds to ln det H, as H >= H_last."""
    (n_outcomes, dim), work = state.theta.shape, state.width_work
    softmax(state.theta, samples, at, work.z)
    compute_gram(state.root, samples, at, dim, work)
    trace = splat(0.0)
    for k in range(n_outcomes):
        row = load(work.gram, k * n_outcomes + k)
        for other in range(n_outcomes):
            row -= load(work.z, other) * load(work.gram, k * n_outcomes + other)
        trace = fma(load(work.z, k), row, trace)
    return trace


@helper
def _spend_allowance(state: Switching, samples: Floats, first: int, stop: int) -> int:
    """Go on until a bound on the growth uses up the allowance. No earlier sample can be a switch."""
    book, bounds = state.book, state.width_work.slopes
    for start in range(first, stop, LANES):
        store(_growth_bound(state, samples, start), bounds, 0)
        for column in range(start, min(start + LANES, stop)):
            weight = weigh(state, samples, column) if len(state.arm_root) else 1.0
            book.allowance -= weight * bounds[0, column - start]
            if not book.allowance > 0.0:
                return column + 1
    return stop


@inline
def _take_until_doubled(state: Switching, n_samples: int, tape: Tape, first: int, stop: int) -> int:
    """Store some samples, none beyond a switch. One is due if they leave no allowance."""
    book, samples = state.book, state.ridge.samples
    count, again = samples.book.count, samples.book.count - book.n_summed
    to_chunk = stop - first + 1 if samples.book.pooled else CHUNK - again % CHUNK
    leap = min(stop - first, to_chunk, lasts(state, n_samples))
    # One exact test after many samples costs less than a bound on each.
    leaping = not len(state.arm_root) and (leap == to_chunk or leap > 16 + (again + state.theta.size) // 3)
    end = (
        first + leap if leaping else _spend_allowance(state, tape.samples, first, min(stop, first + to_chunk))
    )
    append(samples, tape.samples, first, end)
    if leaping or not book.allowance > 0.0:
        allowance = _exact_allowance(state, n_samples + end - first, tape.summaries)
        if leaping and not allowance > 0.0:
            retract(samples, tape.samples, first, end, count)
            share = book.allowance / (book.allowance - allowance) if allowance <= 0.0 else 0.0
            book.crossing = n_samples + int(leap * share)
            return first
        book.allowance = allowance
    return end


@kernel
def learn_frozen(state: Switching, n_samples: int, tape: Tape, first: int, stop: int) -> tuple[int, int]:
    """See `learn`, by which kernels call this."""
    book, status = state.book, CONVERGED
    # Before that, widths are too large to rule out an arm, and switches too close to repay the work.
    if book.reach == math.inf and lasts(state, n_samples) > 4 * state.theta.size:
        measure_reach(state, n_samples)
    while first < stop:
        if room(state.ridge) == 0:  # Fold the full buffer. The acting policy does not change.
            if not book.scheduled:
                _sum_untested(state, n_samples, tape.summaries)
                add_sums(state.ridge.work.sums, state.tested)
                _prime(state)
            status |= refit_afresh(state, state.root[:0])
            if status & SINGULAR:
                return first, status
        end = min(stop, first + room(state.ridge))
        if book.scheduled:
            until = until_scheduled(state, n_samples)
            end = min(end, first + until)
            for column in range(first, end if len(state.arm_root) else first):
                weigh(state, tape.samples, column)
            append(state.ridge.samples, tape.samples, first, end)
            due = end == first + until
        else:
            until = until_overdue(state, n_samples)
            end = _take_until_doubled(state, n_samples, tape, first, min(end, first + until))
            state.ridge.book.primed &= not book.allowance > 0.0
            due = not book.allowance > 0.0 or end == first + until
        n_samples, first = n_samples + end - first, end
        if due:
            return end, status | switch(state, n_samples)
    return stop, status


class Frozen(NamedTuple):
    """The state of a loop: any algorithm's may stand here whose first field is `switching`."""

    switching: Switching
    work: ScoreWork


@inline
def learn(state: Frozen, n_samples: int, tape: Tape, first: int, stop: int) -> tuple[int, int]:
    """Store samples until a switch is due, and make it."""
    return call_at(state.switching.book.learn_address, (0, 0), state.switching, n_samples, tape, first, stop)


@inline
def look_ahead(state: Switching, n_samples: int, first: int, stop: int) -> int:
    """The end of the rounds to choose at once. Choices after a switch are thrown away."""
    return first + min(stop - first, lasts(state, n_samples) + (0 if state.book.scheduled else 3))


@inline
def choose(state: Frozen, n_samples: int, sets: ArmSets, plays: Plays, first: int, stop: int) -> int:
    end = look_ahead(state.switching, n_samples, first, stop)
    choose_frozen(acting(state.switching), state.switching.book.reach, sets, plays, first, end, state.work)
    return end


play_frozen = compile_loop(choose, learn)
