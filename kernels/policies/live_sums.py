"""The live policy (see live) for at most a pack of parameters: H is a sum, factorised on demand.

The root of H is a function of the samples alone, so no result depends on when it was asked for.
"""

import math
from typing import NamedTuple

from ..algebra.linalg import copy_matrix
from ..algebra.small import invert_small
from ..jit import helper, inline
from ..model.ridge import room
from ..model.samples import append
from ..model.softmax import softmax
from ..play.loop import Tape, compile_loop
from ..status import CONVERGED, SINGULAR
from ..vector.layout import ArmSets, Book, Floats, Plays, book_type, pack_rows, square_matrix
from ..vector.simd import LANES, entry_of, fma, load, splat, store
from .live import score_ahead, settle_by_bounds
from .optimism import ScoreWork, choose_round
from .switching import Switching, acting, refit_afresh, switch, until_overdue, until_scheduled, weigh

# More rounds scored ahead need fewer factorisations, but more of them stay open. So many times sqrt(step)
# are best, and above the largest step nearly all stay open.
_WINDOW = 0.1
_LARGEST_STEP = 8e-4
# Covers arms a little over unit length, and rounding.
_STEP_MARGIN = 1.01

_sums_book = book_type(
    rooted_at=0,  # the root and the allowance are those after this many samples, or after the last switch
    scored_at=0,  # the samples behind the scores ahead
    step=math.inf,  # one sample adds at most step * H to H
    measured_at=-1,
)


class LiveSums(NamedTuple):
    book: Book
    blocks: Floats  # row k is 1 at the parameters of outcome k, and row K + j at those of feature j
    scratch: Floats
    trial: Floats
    trial_root: Floats


def live_sums(n_outcomes: int, dim: int) -> LiveSums:
    size = n_outcomes * dim
    blocks = pack_rows(n_outcomes + dim)
    for at in range(size):
        blocks[at // dim, at] = blocks[n_outcomes + at % dim, at] = 1.0
    return LiveSums(_sums_book(), blocks, pack_rows(size + 1), square_matrix(size), square_matrix(size))


class Summing(NamedTuple):
    switching: Switching  # its `tested` is H
    work: ScoreWork
    sums: LiveSums


@inline
def _has_root(state: Summing, n_samples: int) -> bool:
    """Bring the root and the allowance up to date. Return False if precision is lost."""
    switching, sums = state.switching, state.sums
    if n_samples != sums.book.rooted_at and n_samples != switching.book.switched_at:
        log_det = invert_small(switching.tested, switching.root, sums.scratch)
        if math.isnan(log_det):
            return False
        switching.book.allowance, sums.book.rooted_at = switching.book.threshold - log_det, n_samples
    return True


@helper
def _measure_step(state: Summing, n_samples: int) -> None:
    """Find a step with step * H >= B kron I, where B = (I - 11' / (K + 1)) / 2 is Böhning's bound on A."""
    (n_outcomes, dim), sums = state.switching.theta.shape, state.sums
    sums.book.measured_at, sums.book.step = n_samples, math.inf
    step = 2.0 * dim / (n_samples + 4.0 * dim * state.switching.ridge.book.regularization)
    while step < _LARGEST_STEP:
        copy_matrix(state.switching.tested, sums.trial)
        for k in range(n_outcomes):
            for other in range(n_outcomes):
                for j in range(dim):
                    bound = 0.5 * ((k == other) - 1.0 / (n_outcomes + 1))
                    sums.trial[k * dim + j, other * dim + j] -= bound / step
        if not math.isnan(invert_small(sums.trial, sums.trial_root, sums.scratch)):
            sums.book.step = _STEP_MARGIN * step
            return
        step *= 1.3


@inline
def _step(state: Summing, n_samples: int) -> float:
    """Between two switches H only grows, so an old step still holds."""
    measured_at = state.sums.book.measured_at
    if state.switching.book.switched_at > measured_at or 4 * n_samples > 5 * measured_at:
        _measure_step(state, n_samples)
    return state.sums.book.step


@inline
def choose(state: Summing, n_samples: int, sets: ArmSets, plays: Plays, first: int, stop: int) -> int:
    """Go on while widths from an earlier H settle the choice. book.scored must be 0 when the loop begins."""
    book, sums, estimate = state.switching.book, state.sums.book, acting(state.switching)
    step, t = _step(state, n_samples), first
    if first >= book.scored:
        if not _has_root(state, n_samples):
            return first
        book.scored, sums.scored_at = 0, n_samples
        if step < math.inf and first + 1 < stop:
            end = min(first + int(_WINDOW / math.sqrt(step)) + 1, stop)
            score_ahead(estimate, book, sets, first, end, state.work)
    # Each round makes at most one more sample due.
    before = n_samples - sums.scored_at - first
    while t < book.scored and settle_by_bounds(sets, plays, t, book.base, (before + t) * step, state.work):
        t += 1
    if t == first and _has_root(state, n_samples):
        choose_round(estimate, sets, plays, t, state.work)
        t += 1
    return t


@inline
def _add_information(state: Summing, samples: Floats, first: int, stop: int) -> None:
    """Add the samples to H one after the other."""
    (n_outcomes, dim), blocks, matrix = state.switching.theta.shape, state.sums.blocks, state.switching.tested
    z = state.switching.width_work.z
    for start in range(first, stop, LANES):
        softmax(state.switching.theta, samples, start, z)
        for column in range(start, min(start + LANES, stop)):
            weight, arm, chances = entry_of(samples, dim + 1, column), splat(0.0), splat(0.0)
            for j in range(dim):
                arm = fma(entry_of(samples, j, column), load(blocks, n_outcomes + j), arm)
            for k in range(n_outcomes):
                chances = fma(entry_of(z, k, column - start), load(blocks, k), chances)
            for k in range(n_outcomes):
                row = (load(blocks, k) - chances) * arm * (weight * entry_of(z, k, column - start))
                for j in range(dim):
                    store(
                        fma(entry_of(samples, j, column), row, load(matrix, k * dim + j)), matrix, k * dim + j
                    )


@inline
def learn(state: Summing, n_samples: int, tape: Tape, first: int, stop: int) -> tuple[int, int]:
    switching, status = state.switching, CONVERGED
    book = switching.book
    if room(switching.ridge) == 0:
        status = refit_afresh(switching, switching.root[:0])
        if status & SINGULAR:
            return first, status
    count = min(stop - first, room(switching.ridge))
    # A sample has rank K, so this bounds what it adds to ln det H.
    growth = len(switching.rewards) * _step(state, n_samples)
    until = until_scheduled(switching, n_samples) if book.scheduled else until_overdue(switching, n_samples)
    count = min(count, until)
    if count > 1 and not book.scheduled:
        count = int(min(max(book.allowance, 0.0) / growth + 1.0, count))
    for column in range(first, first + count if len(switching.arm_root) else first):
        weigh(switching, tape.samples, column)
    _add_information(state, tape.samples, first, first + count)
    append(switching.ridge.samples, tape.samples, first, first + count)
    book.allowance -= count * growth
    tested = not book.scheduled and book.allowance <= 0.0
    if (tested or (book.scored == 0 and first + count == stop)) and not _has_root(state, n_samples + count):
        return first + count, status | SINGULAR
    if count == until or (tested and book.allowance <= 0.0):
        status |= switch(switching, n_samples + count)
    return first + count, status


play_summing = compile_loop(choose, learn)
