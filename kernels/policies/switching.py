"""Rare policy updates: a switch when det H has grown by a factor, or when a schedule says so."""

import math
from typing import NamedTuple

from ..algebra.blas import DENSE, Block, multiply
from ..algebra.linalg import add_rank_one, copy_matrix, copy_vector
from ..algebra.low_rank import LowRank
from ..calls import call_at
from ..jit import helper, inline, kernel
from ..model.information import inverse_correction
from ..model.likelihood import clear_sums
from ..model.ridge import NO_LIMIT, Ridge, refit
from ..model.widths import Estimate, WidthWork, squared_norm
from ..status import CONVERGED, SINGULAR, UPDATED
from ..vector.layout import Book, Floats, Integers, book_type
from ..vector.simd import LANES, sqrt, store

# Covers arms a little over unit length, and rounding in an ill-conditioned H.
_REACH_MARGIN = 1.01
# A radius begins to grow once there are about this many.
_SAMPLES_PER_PARAMETER = 8

switching_book = book_type(
    first_scale=0.0,  # see Estimate; both for a growth of 1
    second_scale=0.0,
    bend=0.0,
    growth=1.0,  # of the radius
    growing=False,  # then each switch renews it
    scheduled=False,  # switch at the multiples of `every` and at `times`, whatever det H does
    every=NO_LIMIT,
    log_factor=0.0,
    sample_factor=math.inf,  # a switch is also due once the samples have grown by this factor
    threshold=0.0,  # the ln det H of the next switch
    allowance=0.0,  # ln det H may grow by less than this without a switch
    switched_at=0,
    last_gap=0,  # the samples between the last two switches
    only_adds=False,  # no refit takes anything from H
    log_scale=0.0,  # in B: ln(2 sqrt(kappa) gamma)
    cap=0.0,  # in B: 2S
    reach=math.inf,  # see choose_frozen
    reach_age=0,  # the number of samples when it was measured
    n_tested=0,  # the stored columns that `tested` holds
    n_summed=0,  # and those up to which `pending` goes on
    crossing=NO_LIMIT,  # a guess at the next switch, from a test that went beyond it
    scored=0,  # the live policy: rounds up to this have been scored ahead,
    base=0,  # from this lane,
    drift=0.0,  # and det H has since grown by this share
    learn_address=0,
    growth_address=0,  # of the kernels in model.nearby, if they suit the model
    nearby_address=0,
)


class Switching(NamedTuple):
    book: Book
    theta: Floats  # the estimate that is played
    root: Floats  # the inverse root of the H that is played
    rewards: Floats
    ridge: Ridge
    times: Integers
    tested: Floats  # the H of the switching test, without the columns from n_tested on
    pending: Floats  # the sums (see likelihood) of whole chunks of those, at `theta`
    arm_root: Floats  # the inverse root of V; empty when B = 1
    update_work: LowRank
    width_work: WidthWork


@inline
def acting(state: Switching) -> Estimate:
    book = state.book
    first, second = book.first_scale * book.growth, book.second_scale * book.growth * book.growth
    return Estimate(state.theta, state.root, state.rewards, first, second, book.bend)


@inline
def until_scheduled(state: Switching, n_samples: int) -> int:
    low, high = 0, len(state.times)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if state.times[middle] <= n_samples else (low, middle)
    listed = state.times[low] - n_samples if low < len(state.times) else NO_LIMIT
    return min(listed, state.book.every - n_samples % state.book.every)


@inline
def until_overdue(state: Switching, n_samples: int) -> int:
    """The samples until a switch is due whatever det H does: under a saturated estimate it stops growing."""
    since = max(state.book.switched_at, _SAMPLES_PER_PARAMETER * state.theta.size)
    due = min(state.book.sample_factor * since, NO_LIMIT)
    return max(math.ceil(due) - n_samples, 1)


@kernel
def lasts(state: Switching, n_samples: int) -> int:
    """The samples before the next switch: on a schedule, exactly; otherwise a low guess.

    ln det H grows by about Kd / n with the n-th sample.
    """
    book, half_life = state.book, state.ridge.book.half_life
    if book.scheduled:
        return until_scheduled(state, n_samples)
    remembered = min(n_samples, half_life) if half_life > 0.0 else n_samples
    expected = min(book.allowance * remembered / state.theta.size, book.crossing - n_samples)
    return min(int(0.75 * expected), until_overdue(state, n_samples)) if expected > 0.0 else 0


@helper
def weigh(state: Switching, samples: Floats, column: int) -> float:
    """Add a sample to V, and write and return its weight 1 / B."""
    dim, book = len(state.arm_root), state.book
    for j in range(dim):
        state.update_work.images[0, j] = samples[j, column]
    leverage = add_rank_one(state.arm_root, state.update_work.images)
    norm = math.sqrt(leverage / (1.0 + leverage)) * book.growth
    samples[dim + 1, column] = inverse_correction(norm, book.log_scale, book.cap)
    return samples[dim + 1, column]


@helper
def refit_afresh(state: Switching, root: Floats) -> int:
    """Refit, with each stored sample's B on the present V, and begin the sums of the test again."""
    book, (stored, matrix, _), dim = state.book, state.ridge.samples, len(state.arm_root)
    if dim:
        for lane in range(0, stored.count, LANES):
            store(sqrt(squared_norm(state.arm_root, matrix, lane)) * book.growth, matrix, dim + 1, lane)
        for column in range(stored.count):
            matrix[dim + 1, column] = inverse_correction(matrix[dim + 1, column], book.log_scale, book.cap)
    status = refit(state.ridge, root)
    book.n_tested = book.n_summed = stored.count
    clear_sums(state.pending)
    return status


@inline
def is_nearby(state: Switching, n_samples: int) -> bool:
    """Whether model.nearby applies: the root is that of the H without the stored samples."""
    book, held = state.book, state.ridge.samples.book.held
    return book.nearby_address != 0 and held == n_samples - book.switched_at


@kernel
def switch(state: Switching, n_samples: int) -> int:
    """Update the policy on all samples so far. Return a status."""
    book, ridge, size = state.book, state.ridge, state.theta.size
    status = CONVERGED
    if is_nearby(state, n_samples) and call_at(
        book.nearby_address, False, ridge, state.root, state.update_work
    ):
        if book.n_summed:
            clear_sums(state.pending)
        book.n_summed = 0
    else:
        status = refit_afresh(state, state.root)
    if status & SINGULAR:
        return status
    copy_vector(ridge.theta.reshape(size), state.theta.reshape(size), size)
    copy_matrix(ridge.information, state.tested)
    book.threshold, book.allowance = ridge.book.log_det + book.log_factor, book.log_factor
    book.last_gap = n_samples - book.switched_at
    book.switched_at, book.crossing, book.scored = n_samples, NO_LIMIT, 0
    if book.growing:
        book.growth = math.sqrt(math.log(3.0 + n_samples / (_SAMPLES_PER_PARAMETER * size)))
    # Where refits only add to H, an old reach stays valid and merely prunes less.
    if not book.only_adds or n_samples > 1.2 * book.reach_age:
        book.reach = math.inf
    return status | UPDATED


@helper
def measure_reach(state: Switching, n_samples: int) -> None:
    """Bound the largest singular value of the root, through the trace of a high power of H^-1."""
    size, source, target = len(state.root), state.root, state.ridge.work.hessian
    spare, largest, exponent = state.ridge.work.factor, 1.0, 1.0
    for _ in range(5):
        whole = Block(source, 0, 0)
        scale = 0.0
        for i in range(size):
            for j in range(size):
                scale += source[i, j] * source[i, j]
        multiply(whole, True, whole, Block(target, 0, 0), (size, size, size), 1.0 / scale, False, DENSE)
        exponent *= 0.5
        largest *= scale**exponent
        source, target, spare = target, spare, target
    state.book.reach, state.book.reach_age = _REACH_MARGIN * largest, n_samples
