"""A safeguarded Newton fit of a `Likelihood` under a Gaussian prior."""

import math
from typing import Any, NamedTuple

from ..algebra.linalg import cholesky, copy_matrix, copy_vector, dot, solve_factored
from ..calls import call_back
from ..jit import helper, kernel
from ..state.base import State
from ..state.fields import derived, lane_shape, link, part, scratch, square_shape
from ..status import NOT_CONVERGED, OK, SINGULAR
from ..vector.layout import Floats, Matrix, flat
from .likelihood import Likelihood, add_sums, clear_sums, sums_shape, write_sums

_MOST_STEPS = 200
_MOST_HALVINGS = 60
LAST_STEP = 1e-9
# Below this squared Newton decrement, a step that gains nothing has met the rounding noise.
_NOISE_DECREMENT = 1e-12
# Where probabilities saturate the Hessian vanishes, and a full step would leave for infinity.
_LONGEST_STEP = 20.0


class Prior(NamedTuple):
    """The penalty |theta - centre|^2_precision / 2: a ridge, or a summary of earlier samples."""

    centre: Matrix
    precision: Matrix


class Newton(State):
    """The options of the next fit, and what the last one has left."""

    fit: Any = link(lambda n: newton_fit)
    first: int = derived()  # the first column that is fitted
    weighted: bool = derived()  # samples count by their weights
    primed: bool = derived()  # `sums` already holds the samples' sums at the starting point
    last_step: float = derived(LAST_STEP)
    # Samples are summed in parts of this many, which take long enough to be worth handing to another thread.
    part_size: int = derived(lambda n: max(2048, 65_536 >> (n.size // 8)))
    helpers: int = derived()  # a Callback that adds up the parts of `count` columns in `sums`, on threads
    hessian: Floats = scratch(lambda n: square_shape(n.size))  # after a fit: of the penalised loss
    factor: Floats = scratch(lambda n: square_shape(n.size))  # after a fit: its Cholesky factor
    sums: Floats = scratch(lambda n: sums_shape(n.size))
    part_sums: Floats = scratch(lambda n: sums_shape(n.size))
    gradient: Floats = scratch(lambda n: lane_shape(n.size))
    step: Floats = scratch(lambda n: lane_shape(n.size))
    likelihood: Likelihood = part()


@kernel
def sum_part(
    theta: Matrix, samples: Matrix, first: int, stop: int, weighted: bool, sums: Matrix, work: Likelihood
) -> None:
    write_sums(theta, samples, first, stop, weighted, sums, work)


@helper
def _evaluate(theta: Floats, samples: Floats, count: int, prior: Prior, work: Newton) -> float:
    """Write the gradient and the Hessian of the penalised loss, and return its value."""
    size = theta.size
    if not work.primed:
        clear_sums(work.sums)
        if work.helpers and count - work.first > work.part_size:
            call_back(work.helpers, count)
        else:
            for first in range(work.first, count, work.part_size):
                stop = min(first + work.part_size, count)
                write_sums(theta, samples, first, stop, work.weighted, work.part_sums, work.likelihood)
                add_sums(work.part_sums, work.sums)
    work.primed = False
    point, centre, loss = flat(theta), flat(prior.centre), work.sums[size + 1, 0]
    for i in range(size):
        pull = 0.0
        for j in range(size):
            pull += prior.precision[i, j] * (point[j] - centre[j])
        work.gradient[i] = pull + work.sums[size, i]
        loss += 0.5 * pull * (point[i] - centre[i])
    copy_matrix(prior.precision, work.hessian)
    add_sums(work.sums, work.hessian)
    return loss


@kernel
def newton_fit(theta: Matrix, samples: Matrix, count: int, prior: Prior, work: Newton) -> int:
    """Move `theta` to the minimum of the penalised loss of the first `count` samples. Return a status.

    The tolerances suit features of norm about 1.
    """
    size, step = theta.size, work.step
    point = flat(theta)
    loss, last_decrement = _evaluate(theta, samples, count, prior, work), math.inf
    for _ in range(_MOST_STEPS):
        if math.isnan(cholesky(work.hessian, work.factor)):
            return SINGULAR
        copy_vector(work.gradient, step, size)
        solve_factored(work.factor, step)
        decrement, length = dot(work.gradient, step, size), math.sqrt(dot(step, step, size))
        if length <= work.last_step:
            for i in range(size):
                point[i] -= step[i]
            return OK
        if 0.9 * last_decrement <= decrement <= _NOISE_DECREMENT:
            return OK
        last_decrement = decrement
        longest = max(_LONGEST_STEP, math.sqrt(dot(point, point, size)))
        fraction, taken, trial = min(1.0, longest / length), 0.0, loss
        for _ in range(_MOST_HALVINGS):
            for i in range(size):
                point[i] -= (fraction - taken) * step[i]
            taken = fraction
            trial = _evaluate(theta, samples, count, prior, work)
            if trial <= loss - 1e-4 * fraction * decrement + 1e-13 * (loss + count):
                break
            fraction *= 0.5
        loss = trial
    return SINGULAR if math.isnan(cholesky(work.hessian, work.factor)) else NOT_CONVERGED
