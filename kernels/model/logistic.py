"""What the baselines for K = 1 share. Their parameter is a plain vector."""

import math
from typing import NamedTuple

from ..jit import inline, kernel
from ..state.fields import Shapes, lane_shape
from ..vector.layout import Floats
from ..vector.simd import LANES, Pack, fma, load, splat, sqrt, store
from .widths import squared_norm


class ArmWork(NamedTuple):
    """One number for each arm of a round."""

    logits: Floats
    norms: Floats
    scores: Floats


def arm_shapes(most_arms: int) -> Shapes:
    return (lane_shape(most_arms),) * 3


@inline
def reward_sign(rewards: Floats) -> float:
    """With a negative reward, the best arm has the lowest logit."""
    return -1.0 if rewards[0] < 0.0 else 1.0


@inline
def sigmoid(logit: float) -> float:
    return 1.0 / (1.0 + math.exp(-logit))


@inline
def sigmoid_slope(logit: float) -> float:
    odds = math.exp(-abs(logit))
    return odds / ((1.0 + odds) * (1.0 + odds))


@inline
def along(vector: Floats, features: Floats, lane: int) -> Pack:
    """The inner product of a vector with each arm of a pack."""
    total = splat(0.0)
    for j in range(len(vector)):
        total = fma(vector[j], load(features, j, lane), total)
    return total


@kernel
def measure_arms(theta: Floats, root: Floats, features: Floats, start: int, stop: int, work: ArmWork) -> None:
    """Write x.theta and |x|_(H^-1) of lanes start..stop, from position 0."""
    for lane in range(start, stop, LANES):
        store(along(theta, features, lane), work.logits, lane - start)
        store(sqrt(squared_norm(root, features, lane)), work.norms, lane - start)
