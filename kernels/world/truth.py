"""True means and outcomes."""

import math
from typing import NamedTuple

from numpy import uint64

from ..jit import inline, kernel
from ..model.softmax import compute_logits, reward_of
from ..vector.layout import Floats, Integers
from ..vector.simd import (
    LANES,
    Pack,
    bits,
    first_lanes,
    fma,
    lane_max,
    lane_sum,
    load,
    low_bits_as_exponent,
    maximum,
    splat,
    store,
    where,
)
from .block import Block, Truth
from .world import World

# Rounds go through all their steps in pieces of about this many numbers, which stay in the nearest cache.
_PIECE_NUMBERS = 2048
# (2^r - 1) / r for |r| <= 1/2, interpolated at Chebyshev nodes.
_EXP_TERMS = (
    0.69314718055995, 0.24022650695910097, 0.05550410866444772, 0.009618129107606888, 0.0013333558230164974,
    0.0001540353044173605, 1.5252657260200837e-05, 1.321544258792169e-06, 1.0208690299958306e-07,
    7.072585949269224e-09,
)  # fmt: skip
_ROUNDER = 2.0**52 + 1023.0


class Model(NamedTuple):
    theta: Floats
    rewards: Floats
    z: Floats  # scratch: K packs


@inline
def model_of(world: World, number: int, block: Block) -> Model:
    return Model(world.thetas[number], world.rewards, block.z)


@inline
def _exp(x: Pack) -> Pack:
    x = maximum(x, -700.0)
    rounded = fma(x, 1.0 / math.log(2.0), _ROUNDER)
    rest = fma(x, 1.0 / math.log(2.0), _ROUNDER - rounded)
    square, even, odd = rest * rest, splat(_EXP_TERMS[8]), splat(_EXP_TERMS[9])
    for term in range(6, -1, -2):
        even, odd = fma(even, square, _EXP_TERMS[term]), fma(odd, square, _EXP_TERMS[term + 1])
    scale = low_bits_as_exponent(rounded)
    return fma(fma(odd, rest, even), rest * scale, scale)


@inline
def mean_and_outcome(model: Model, features: Floats, lane: int, uniform: Pack) -> tuple[Pack, Pack]:
    """For the pack of arms at `lane`. The outcome is the first k with z_0 + ... + z_k > uniform."""
    rewards, z = model.rewards, model.z
    shift, total, paid = compute_logits(model.theta, features, lane, z), splat(1.0), splat(0.0)
    if bits(shift > 0.0):
        total = _exp(0.0 - shift)
        for k in range(len(rewards)):
            store(load(z, k) - shift, z, k)
    for k in range(len(rewards)):
        weight = _exp(load(z, k))
        store(total, z, k)
        total += weight
        paid = fma(reward_of(model.theta, rewards, features, lane, k), weight, paid)
    level, outcome = uniform * total, splat(0.0)
    for k in range(len(rewards)):
        outcome = where(load(z, k) <= level, outcome + 1.0, outcome)
    return paid / total, outcome


@inline
def best_and_average(means: Floats, start: int, stop: int) -> tuple[float, float]:
    count, last = stop - start, start + ((stop - start - 1) & -LANES)
    pack, offered = load(means, last), first_lanes(stop - last)
    total, top = where(offered, pack, 0.0), where(offered, pack, -math.inf)
    while start < last:
        pack = load(means, start)
        total, top, start = total + pack, maximum(pack, top), start + LANES
    best = lane_max(top)
    return best, min(lane_sum(total) / count, best)


@inline
def summarise(starts: Integers, first: int, stop: int, truth: Truth) -> None:
    """Fill in the best and the average mean of rounds first..stop."""
    end = starts[first]
    for t in range(first, stop):
        begin, end = end, starts[uint64(t + 1)]
        truth.best[uint64(t)], truth.average[uint64(t)] = best_and_average(truth.means, begin, end)


@inline
def piece_rounds(block: Block) -> int:
    rounds = max(_PIECE_NUMBERS // (block.offered.starts[1] * (len(block.offered.features) + 2)), 1)
    return rounds & -LANES if rounds > LANES else rounds


@kernel
def reveal(world: World, block: Block, number: int, first: int, stop: int) -> None:
    """Write the truth of rounds first..stop under parameter `number`, and perhaps of a few arms more."""
    model, starts, truth = model_of(world, number, block), block.offered.starts, block.truth
    step = piece_rounds(block)
    for begin in range(first, stop, step):
        end = min(begin + step, stop)
        # Each lane's uniform waits where its mean will go.
        lane = starts[begin]
        for t in range(begin, end):
            uniform, last = splat(block.levels[uint64(t)]), starts[uint64(t + 1)]
            while lane < last:
                store(uniform, truth.means, lane)
                lane += LANES
            lane = last
        for lane in range(starts[begin], starts[end], LANES):
            mean, outcome = mean_and_outcome(model, block.offered.features, lane, load(truth.means, lane))
            store(mean, truth.means, lane)
            store(outcome, truth.outcomes, lane)
        summarise(starts, begin, end, truth)
