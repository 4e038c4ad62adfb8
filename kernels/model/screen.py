"""Cheap bounds on scores, in float32. They rule out most arms, and the others are then scored exactly."""

import math
from typing import NamedTuple

from ..jit import helper, inline
from ..state.fields import Shapes, pack_shape
from ..vector.layout import Floats
from ..vector.simd import LANES, entry_of, first_lanes, lane_max, load, maximum, splat, store, where
from ..vector.singles import (
    EXP_ERROR,
    LOG2_E,
    ROUNDING,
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
    widen,
)
from .widths import Estimate

# Larger powers of 2 are brought down, and smaller ones count as this.
_LARGEST_POWER = 60.0
_FIRST, _SLACK, _SHIFTED, _PER_UNIT = range(4)


class ScreenWork(NamedTuple):
    theta: Floats  # `paired` numbers, in base 2
    terms: Floats  # see above
    features: Floats
    weights: Floats
    rewards: Floats  # in units of R, the largest size of a reward


def screen_shapes(n_outcomes: int, dim: int) -> Shapes:
    return (n_outcomes, dim), (4,), pack_shape(dim), pack_shape(n_outcomes), pack_shape(n_outcomes)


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


@helper
def prepare_screen(
    estimate: Estimate, root_norm: float, features: Floats, start: int, stop: int, work: ScreenWork
) -> None:
    """For lanes start..stop, whose M is at most root_norm^2 I. Scores are in units of R."""
    (n_outcomes, dim), unit, longest2 = (
        estimate.theta.shape,
        _largest_reward(estimate, features, start, stop),
        0.0,
    )
    for k in range(n_outcomes):
        norm2 = 0.0
        for j in range(dim):
            norm2 += estimate.theta[k, j] * estimate.theta[k, j]
            work.theta[k, j] = paired(min(max(estimate.theta[k, j] * LOG2_E, -1e30), 1e30))
        store(all_lanes(estimate.rewards[k] / unit), work.rewards, k)
        longest2 = max(longest2, norm2)
    # If each weight is off by a share e, a mean is off by 2e at most, and |v| by 6e.
    longest = 1.01 * math.sqrt(longest2)
    error = math.expm1(min(ROUNDING * ((dim + 5) * longest + 2 * n_outcomes + 8) + EXP_ERROR, 1.0))
    first, second = estimate.first_scale * root_norm, estimate.second_scale * root_norm * root_norm / unit
    first *= 1.0 + estimate.convexity * first
    work.terms[_FIRST] = paired(min(first, 1e6))
    work.terms[_SLACK] = paired(min(second * (1.0 + error) + error * (4.0 + 6.0 * first), 1e6))
    work.terms[_SHIFTED] = longest * LOG2_E > _LARGEST_POWER
    work.terms[_PER_UNIT] = 1.0 / unit


@helper
def screen(features: Floats, start: int, stop: int, means: Floats, highs: Floats, work: ScreenWork) -> None:
    """Write rough means of lanes start..stop, from position 0, and scores that are too high.

    An arm whose high is below another's mean has the lower exact score, and does not tie.
    """
    theta, weights, rewards, (n_outcomes, dim) = work.theta, work.weights, work.rewards, work.theta.shape
    first, slack, floor = splat(work.terms[_FIRST]), splat(work.terms[_SLACK]), all_lanes(-_LARGEST_POWER)
    for lane in range(start, stop, 2 * LANES):
        second = min(lane + LANES, stop)
        for j in range(dim):
            store(narrow(load(features, j, lane), load(features, j, second)), work.features, j)
        for row in range(dim, len(features)):
            own = load(features, row, lane), load(features, row, second)
            store(narrow(own[0] * work.terms[_PER_UNIT], own[1] * work.terms[_PER_UNIT]), rewards, row - dim)
        shift = all_lanes(0.0)
        for k in range(n_outcomes):
            power = all_lanes(0.0)
            for j in range(dim):
                power = times_add(splat(entry_of(theta, k, j)), load(work.features, j), power)
            store(power, weights, k)
            shift = larger(power, shift)
        total, paid = all_lanes(1.0), all_lanes(0.0)
        if work.terms[_SHIFTED]:
            total = exp2(larger(subtract(paid, shift), floor))
            for k in range(n_outcomes):
                store(larger(subtract(load(weights, k), shift), floor), weights, k)
        for k in range(n_outcomes):
            weight = exp2(load(weights, k))
            store(weight, weights, k)
            total, paid = add(total, weight), times_add(load(rewards, k), weight, paid)
        scale, slopes2 = divide(all_lanes(1.0), total), all_lanes(0.0)
        mean = times(paid, scale)
        for k in range(n_outcomes):
            slope = times(times(load(weights, k), scale), subtract(load(rewards, k), mean))
            slopes2 = times_add(slope, slope, slopes2)
        for half, pack in enumerate(widen(mean)):
            store(pack, means, lane - start + half * LANES)
        for half, pack in enumerate(widen(times_add(first, root(slopes2), add(mean, slack)))):
            store(pack, highs, lane - start + half * LANES)
