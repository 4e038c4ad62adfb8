"""Bounds on scores in float32. They rule out most arms, and the others are then scored exactly.

A *rough* screen bounds all widths by the largest singular value of the root, which is enough once they are
small. A *tight* one works them out.
"""

import math
from typing import Any

from numpy import uint64

from ..algebra.blas import TILE_ROWS
from ..jit import inline
from ..state.base import State
from ..state.fields import constant, derived, pack_shape, scratch
from ..vector.layout import Floats
from ..vector.simd import LANES, Pack, entry_of, first_lanes, lane_max, load, maximum, splat, store, where
from ..vector.singles import (
    EXP_ERROR,
    LOG2_E,
    ROUNDING,
    Singles,
    add,
    all_lanes,
    divide,
    exp2,
    larger,
    narrow,
    paired,
    root,
    subtract,
    times,
    times_add,
)
from .widths import Estimate

# Larger powers of 2 are brought down, and smaller ones count as this.
_LARGEST_POWER = 60.0


def _rows(n: Any) -> int:
    return -(-n.size // TILE_ROWS) * TILE_ROWS if n.may_be_tight else 0


class Screen(State):
    """Scores are in units of the largest size of a reward. Single numbers are `paired`."""

    may_be_tight: bool = constant(lambda n: not n.quadratic_factor)
    is_tight: bool = derived()
    is_shifted: bool = derived()
    per_unit: float = derived()
    width_scale: float = derived()
    slack: float = derived()  # not paired: what rounding may change in the gap between two scores
    theta: Floats = scratch(lambda n: (n.n_outcomes, n.dim))  # in base 2
    root: Floats = scratch(lambda n: (_rows(n), _rows(n)))  # times the radius
    features: Floats = scratch(lambda n: pack_shape(n.dim))
    weights: Floats = scratch(lambda n: pack_shape(n.n_outcomes))
    rewards: Floats = scratch(lambda n: pack_shape(n.n_outcomes))
    lifted: Floats = scratch(lambda n: pack_shape(_rows(n)))


@inline
def _largest_reward(estimate: Estimate, features: Floats, start: int, stop: int) -> float:
    dim, largest = estimate.theta.shape[1], splat(1e-300)
    for row in range(dim, len(features)):
        for lane in range(start, stop, LANES):
            reward = where(first_lanes(stop - lane), load(features, row, lane), 0.0)
            largest = maximum(maximum(reward, 0.0 - reward), largest)
    for k in range(len(estimate.theta) if len(features) == dim else 0):
        largest = maximum(abs(estimate.rewards[k]), largest)
    return lane_max(largest)


@inline
def _narrow_root(estimate: Estimate, screen: Screen) -> float:
    """Return the root's Frobenius norm."""
    norm2 = 0.0
    for i in range(uint64(len(estimate.root))):
        for j in range(i + uint64(1)):
            entry = estimate.root[i, j]
            screen.root[i, j], norm2 = paired(estimate.first_scale * entry), norm2 + entry * entry
    return math.sqrt(norm2)


@inline
def prepare_screen(estimate: Estimate, root_norm: float, features: Floats, start: int, stop: int, screen: Screen) -> None:
    """For lanes start..stop. It is rough, with M at most root_norm^2 I, unless that is infinite."""
    (n_outcomes, dim), longest2 = estimate.theta.shape, 0.0
    screen.per_unit = 1.0 / _largest_reward(estimate, features, start, stop)
    for k in range(n_outcomes):
        norm2 = 0.0
        for j in range(dim):
            norm2 += estimate.theta[k, j] * estimate.theta[k, j]
            screen.theta[k, j] = paired(min(max(estimate.theta[k, j] * LOG2_E, -1e30), 1e30))
        store(all_lanes(estimate.rewards[k] * screen.per_unit), screen.rewards, k)
        longest2 = max(longest2, norm2)
    # If each weight is off by a share e, a mean is off by 2e at most, and |v| by 6e.
    longest = 1.01 * math.sqrt(longest2)
    error = min(ROUNDING * ((dim + 5) * longest + 2 * n_outcomes + 8) + EXP_ERROR, 1.0)
    error *= 1.0 + error
    screen.is_shifted, screen.is_tight = longest * LOG2_E > _LARGEST_POWER, root_norm == math.inf
    if screen.is_tight:
        first = 1.01 * estimate.first_scale * _narrow_root(estimate, screen)
        # A width with its convexity correction moves by at most `steepness` times what v does.
        steepness = first * (1.0 + 3.0 * estimate.convexity * first)
        screen.width_scale = paired(estimate.convexity)
        screen.slack = 4.0 * error + 2.0 * steepness * (6.0 * error + ROUNDING * (2 * estimate.theta.size + 16))
    else:
        first = estimate.first_scale * root_norm
        first *= 1.0 + estimate.convexity * first
        second = estimate.second_scale * root_norm * root_norm * screen.per_unit
        screen.width_scale = paired(min(first, 1e6))
        screen.slack = min(second * (1.0 + error) + error * (4.0 + 6.0 * first), 1e6)


@inline
def _tight_width(screen: Screen, slopes2: Pack) -> Pack:
    """From the v in `weights`, whose squared length is given."""
    (n_outcomes, dim), lifted, width2 = screen.theta.shape, screen.lifted, all_lanes(0.0)
    for k in range(n_outcomes):
        for j in range(dim):
            store(times(load(screen.weights, k), load(screen.features, j)), lifted, k * dim + j)
    for i in range(0, len(lifted), TILE_ROWS):
        a = b = c = all_lanes(0.0)
        for j in range(i + TILE_ROWS):
            entry = load(lifted, j)
            a = times_add(splat(entry_of(screen.root, i, j)), entry, a)
            b = times_add(splat(entry_of(screen.root, i + 1, j)), entry, b)
            c = times_add(splat(entry_of(screen.root, i + 2, j)), entry, c)
        width2 = add(times_add(c, c, times_add(b, b, times(a, a))), width2)
    if screen.width_scale == 0.0:
        return root(width2)
    return times_add(splat(screen.width_scale), divide(width2, root(add(slopes2, all_lanes(1e-30)))), root(width2))


@inline
def write_bounds(screen: Screen, features: Floats, start: int, stop: int, lows: Singles, highs: Singles) -> None:
    """Write two numbers for each of lanes start..stop, from position 0.

    An arm whose high is below another's low has the lower exact score, and does not tie.
    """
    theta, weights, rewards, (n_outcomes, dim) = screen.theta, screen.weights, screen.rewards, screen.theta.shape
    is_shifted, is_tight, slack = screen.is_shifted, screen.is_tight, paired(screen.slack)
    for lane in range(start, stop, 2 * LANES):
        second = min(lane + LANES, stop)
        for j in range(dim):
            store(narrow(load(features, j, lane), load(features, j, second)), screen.features, j)
        for row in range(dim, len(features)):
            own = load(features, row, lane) * screen.per_unit, load(features, row, second) * screen.per_unit
            store(narrow(own[0], own[1]), rewards, row - dim)
        for k in range(n_outcomes):
            power = all_lanes(0.0)
            for j in range(dim):
                power = times_add(splat(entry_of(theta, k, j)), load(screen.features, j), power)
            store(power, weights, k)
        total, paid = all_lanes(1.0), all_lanes(0.0)
        if is_shifted:
            shift, floor = paid, all_lanes(-_LARGEST_POWER)
            for k in range(n_outcomes):
                shift = larger(load(weights, k), shift)
            total = exp2(larger(subtract(paid, shift), floor))
            for k in range(n_outcomes):
                store(larger(subtract(load(weights, k), shift), floor), weights, k)
        for k in range(n_outcomes):
            weight = exp2(load(weights, k))
            store(weight, weights, k)
            total, paid = add(total, weight), times_add(load(rewards, k), weight, paid)
        scale, slopes2 = divide(all_lanes(1.0), total), all_lanes(0.0)
        low = times(paid, scale)
        for k in range(n_outcomes):
            slope = times(times(load(weights, k), scale), subtract(load(rewards, k), low))
            store(slope, weights, k)
            slopes2 = times_add(slope, slope, slopes2)
        if is_tight:
            store(low, lows, lane - start)
            high = low = add(_tight_width(screen, slopes2), load(lows, lane - start))
        else:
            high = times_add(splat(screen.width_scale), root(slopes2), low)
        store(low, lows, lane - start)
        store(add(high, splat(slack)), highs, lane - start)
