"""RS-MNL between two switches: storing samples and watching det H grow."""

import math
from typing import NamedTuple

from .arms import append_played
from .information import add_sample, inverse_correction
from .jit import helper, inline, kernel
from .layout import ArmSets, Floats, Plays
from .linalg import add_rank_one
from .optimism import ScoreWork, choose_round
from .simd import LANES, Pack, fma, load, splat, store
from .softmax import softmax
from .widths import Estimate, WidthWork, compute_gram


class Watch(NamedTuple):
    """The state of the switching test, beside the samples."""

    allowance: Floats  # one number: ln det H may grow by less than this without a switch
    arm_root: Floats  # the inverse root of V; empty when B = 1
    log_scale: float  # ln(2 sqrt(kappa) gamma)
    cap: float  # 2S
    work: Floats


@helper
def _weigh(watch: Watch, samples: Floats, at: int) -> float:
    """Add a stored sample to V, and store and return its weight 1 / B."""
    dim = watch.arm_root.shape[0]
    for j in range(dim):
        watch.work[0, j] = samples[j, at]
    leverage = add_rank_one(watch.arm_root, watch.work)
    weight = inverse_correction(math.sqrt(leverage / (1.0 + leverage)), watch.log_scale, watch.cap)
    samples[dim + 1, at] = weight
    return weight


@inline
def _growth_bound(estimate: Estimate, samples: Floats, at: int, work: WidthWork) -> Pack:
    """tr(H_last^-1 (A kron xx')) = tr(AM): at least what the sample adds to ln det H, as H >= H_last."""
    n_outcomes, dim = estimate.theta.shape
    softmax(estimate.theta, samples, at, work.z)
    compute_gram(estimate.root, samples, at, dim, work)
    trace = splat(0.0)
    for k in range(n_outcomes):
        row = load(work.gram, k * n_outcomes + k)
        for other in range(n_outcomes):
            row -= load(work.z, other) * load(work.gram, k * n_outcomes + other)
        trace = fma(load(work.z, k), row, trace)
    return trace


@kernel
def watch_frozen(
    estimate: Estimate,
    watch: Watch,
    sets: ArmSets,
    plays: Plays,
    first: int,
    stop: int,
    samples: Floats,
    at: int,
    work: WidthWork,
) -> int:
    """Store played rounds from column `at` until a bound on their growth uses up the allowance.

    Return the round after the last one stored. No earlier round can have been a switch.
    """
    allowance, shift = watch.allowance[0], at - first
    for t in range(first, stop):
        append_played(sets, plays, t, samples, shift + t)
    for start in range(first, stop, LANES):
        store(_growth_bound(estimate, samples, shift + start, work), work.slopes, 0)
        for t in range(start, min(start + LANES, stop)):
            weight = _weigh(watch, samples, shift + t) if len(watch.arm_root) else 1.0
            allowance -= weight * work.slopes[0, t - start]
            if allowance <= 0.0:
                watch.allowance[0] = allowance
                return t + 1
    watch.allowance[0] = allowance
    return stop


@kernel
def run_live(
    estimate: Estimate,
    watch: Watch,
    sets: ArmSets,
    plays: Plays,
    first: int,
    stop: int,
    choose: bool,
    learn: bool,
    samples: Floats,
    at: int,
    work: ScoreWork,
) -> int:
    """Go round by round on the current H until a switch is due. Return the round after the last one."""
    for t in range(first, stop):
        if choose:
            choose_round(estimate, sets, plays, t, work)
        if learn:
            column = at + t - first
            append_played(sets, plays, t, samples, column)
            weight = _weigh(watch, samples, column) if len(watch.arm_root) else 1.0
            lane = sets.starts[t] + plays.chosen[t]
            growth = add_sample(
                estimate.theta, sets.features, lane, weight, estimate.root, work.width.z, watch.work
            )
            watch.allowance[0] -= math.log1p(growth)
            if watch.allowance[0] <= 0.0:
                return t + 1
    return stop
