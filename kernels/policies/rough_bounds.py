"""The bounds m - width and m + width in float32, which settle nearly all eliminations."""

import math
from typing import Any

from ..jit import inline, kernel
from ..model.screen import Screen, prepare_screen
from ..model.single_softmax import PIECE_LANES, narrow_piece, reward_at, write_weights
from ..model.widths import Estimate
from ..state.base import State
from ..state.fields import constant, derived, link, part
from ..vector.layout import Floats, Integers, Matrix
from ..vector.simd import LANES, Pack, entry_of, load, splat, store
from ..vector.singles import add, all_lanes, divide, root, subtract, times, times_add, widen
from .bracketing import is_first_order

# More slack than this, in units of the largest reward, would settle too little.
_MOST_SLACK = 0.1
# Rough bounds are given up for an estimate once they have lost the time of so many exact scores.
_PATIENCE = 1000


class RoughBounds(State):
    uses_rough_bounds: bool = constant(lambda n: is_first_order(n) and not n.uses_brackets)
    bound: Any = link(lambda n: bound_roughly if n.uses_rough_bounds else None)
    # For each batch: the exact scores that rough bounds have cost, less those that they have saved.
    losses: Integers = derived(lambda n: (n.batch_room,))
    screen: Screen = part(may_be_tight=lambda n: n.uses_rough_bounds)


@inline
def _lift_slopes(screen: Screen, at: int) -> tuple[Pack, Pack]:
    """Write v kron x for two packs of the piece. Return their means and |v|^2."""
    (n_outcomes, dim), (total, paid) = screen.theta.shape, write_weights(screen, at)
    weights, arms, lifted = screen.weights, screen.arms, screen.lifted
    scale, slopes2 = divide(all_lanes(1.0), total), all_lanes(1e-30)
    mean = times(paid, scale)
    for k in range(n_outcomes):
        slope = times(times(load(weights, k), scale), subtract(reward_at(screen, k, at), mean))
        slopes2 = times_add(slope, slope, slopes2)
        for j in range(dim):
            store(times(slope, load(arms, j, at)), lifted, k * dim + j)
    return mean, slopes2


@inline
def _squared_norm(matrix: Floats, size: int, vectors: Floats) -> Pack:
    """|Wx|^2 for a lower triangular W of `paired` numbers. Two rows share each load."""
    total, odd = all_lanes(0.0), size % 2
    if odd:
        first = times(splat(entry_of(matrix, 0, 0)), load(vectors, 0))
        total = times(first, first)
    for i in range(odd, size, 2):
        first, second = all_lanes(0.0), times(splat(entry_of(matrix, i + 1, i + 1)), load(vectors, i + 1))
        for j in range(i + 1):
            first = times_add(splat(entry_of(matrix, i, j)), load(vectors, j), first)
            second = times_add(splat(entry_of(matrix, i + 1, j)), load(vectors, j), second)
        total = times_add(second, second, times_add(first, first, total))
    return total


@kernel
def bound_roughly(
    work: RoughBounds, estimate: Estimate, batch: int, arms: Matrix, start: int, stop: int, bounds: Matrix
) -> float:
    """Write the bounds of lanes start..stop from position 0, in units of the largest reward.

    Return how far the gap between two may be off; or 0, with nothing written, if exact bounds are as quick.
    """
    screen = work.screen
    if stop - start <= 2 * LANES or work.losses[batch] > _PATIENCE:
        return 0.0
    prepare_screen(estimate, math.inf, arms, start, stop, screen)
    if not screen.slack < _MOST_SLACK:
        return 0.0
    work.losses[batch] -= (stop - start) // 2
    for begin in range(start, stop, PIECE_LANES):
        end = min(begin + PIECE_LANES, stop)
        narrow_piece(arms, begin, end, screen)
        for lane in range(begin, end, 2 * LANES):
            mean, slopes2 = _lift_slopes(screen, (lane - begin) >> 1)
            width2 = _squared_norm(screen.root, len(estimate.root), screen.lifted)
            width = times_add(all_lanes(estimate.convexity), divide(width2, root(slopes2)), root(width2))
            for row, ends in enumerate((subtract(mean, width), add(mean, width))):
                low, high = widen(ends)
                store(low, bounds, row, lane - start)
                store(high, bounds, row, lane - start + LANES)
    return screen.slack
