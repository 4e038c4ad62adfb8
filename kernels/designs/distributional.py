"""Learning the distributional design of Ruan, Yang and Zhou (2021). docs/designs.md gives its steps."""

import math
from typing import NamedTuple

from ..algebra.linalg import cholesky, copy_matrix, invert_factor
from ..jit import helper, inline, kernel
from ..play.arms import same_arms
from ..play.choice import largest_in
from ..state.fields import Shapes, allocate, lane_shape, square_shape
from ..vector.layout import Floats, Integers
from ..vector.simd import LANES, fma, load, splat, store
from .factored import Factored
from .goptimal import DesignWork, g_optimal_weights
from .leverage import softmax_policy
from .moments import MomentWork, add_moment, all_leverages, clear

# What `learn_design` returns in place of a number of phases.
PRECISION_LOST, OUT_OF_ROOM = -1, -2


class DesignRule(NamedTuple):
    ridge: float
    max_phases: int  # 0 for no limit
    tolerance: float


class PhaseWork(NamedTuple):
    lanes: Floats  # four numbers for each vector
    squares: Floats  # U, a trial of its next value, what a pass adds, and a Cholesky factor
    core: Floats  # 1 for each set that is kept, else 0
    steps: Integers  # the first lane of each kept set, and the end of all


def phase_shapes(size: int, n_sets: int, n_vectors: int) -> Shapes:
    return lane_shape(4, n_vectors), square_shape(4, size), (n_sets,), (n_sets + 1,)


def phase_work(size: int, n_sets: int, n_vectors: int) -> PhaseWork:
    return allocate(PhaseWork, phase_shapes(size, n_sets, n_vectors))


@helper
def _combine(first: Floats, multiple: float, second: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for column in range(0, len(out), LANES):
            store(fma(multiple, load(second, i, column), load(first, i, column)), out, i, column)


@helper
def _set_ridge(ridge: float, out: Floats) -> None:
    clear(out)
    for i in range(len(out)):
        out[i, i] = ridge


@helper
def _scale_sets(weights: Floats, starts: Integers, core: Floats, scale: float) -> None:
    """Multiply the weights of the kept sets by `scale`, and clear the others'."""
    for lane in range(0, starts[-1], LANES):
        store(load(weights, lane) * scale, weights, lane)
    for g in range(len(starts) - 1):
        if not core[g]:
            for lane in range(starts[g], starts[g + 1]):
                weights[lane] = 0.0


@helper
def _shrink_core(leverages: Floats, starts: Integers, limit: float, core: Floats) -> int:
    """If a kept set has a leverage above `limit`, keep only those within half of it. Count the kept."""
    worst, kept = 0.0, 0
    for g in range(len(starts) - 1):
        worst = max(worst, core[g] * largest_in(leverages, starts[g], starts[g + 1]))
    for g in range(len(starts) - 1):
        if worst > limit and largest_in(leverages, starts[g], starts[g + 1]) > limit / 2:
            core[g] = 0.0
        kept += int(core[g])
    return kept


@inline
def _repeats(vectors: Factored, starts: Integers, g: int) -> bool:
    """Whether set g is the one before it. Factors depend on features alone."""
    count = starts[g + 1] - starts[g]
    if g == 0 or count != starts[g] - starts[g - 1]:
        return False
    return same_arms(vectors.features, starts[g - 1], vectors.features, starts[g], count)


@kernel
def learn_design(
    vectors: Factored,
    starts: Integers,
    rule: DesignRule,
    roots: Floats,
    shares: Floats,
    work: PhaseWork,
    moments: MomentWork,
    design: DesignWork,
) -> int:
    """Write the inverse root of each phase's M_j^-1 and its p_j, and return the number of phases.

    U is held divided by the number of steps. W is fixed within a phase, so every pass adds the same matrix;
    and det U only grows, so the end of a phase is found by bisection, first of passes and then of steps.
    """
    size, n_sets, count = len(vectors.factors) * len(vectors.features), len(starts) - 1, starts[-1]
    optimal, weights, exponents, spread = work.lanes[0], work.lanes[1], work.lanes[2], work.lanes[3]
    information, trial = work.squares[0][:size], work.squares[1][:size]
    one_pass, factor, halt = work.squares[2][:size], work.squares[3][:size], design.halt
    for g in range(n_sets):
        start, n_arms = starts[g], starts[g + 1] - starts[g]
        if _repeats(vectors, starts, g):
            for arm in range(n_arms):
                optimal[start + arm] = optimal[start - n_arms + arm]
        else:
            g_optimal_weights(vectors, start, n_arms, rule.tolerance, optimal[start:], design)
        for lane in range(0, n_arms, LANES):
            store(splat(math.log(n_arms)), exponents, start + lane)
        work.core[g] = 1.0
        if halt[0]:
            return PRECISION_LOST

    kept, settled = n_sets, size == 1
    while True:
        for lane in range(0, count, LANES):
            store(load(optimal, lane), weights, lane)
        _scale_sets(weights, starts, work.core, 1.0 / n_sets)
        clear(one_pass)
        add_moment(vectors, weights, 0, count, one_pass, moments, halt)
        _set_ridge(rule.ridge, information)
        # A set's own design holds its leverages near the rank, so it takes many sets to pass the limit.
        if settled or n_sets * size * (1.0 + rule.tolerance) < float(size) ** 6:
            break
        _combine(information, 1.0, one_pass, trial)
        if math.isnan(cholesky(trial, factor)) or halt[0]:
            return PRECISION_LOST
        invert_factor(factor, trial)
        all_leverages(trial, vectors, count, weights, factor, moments, halt)
        before, kept = kept, _shrink_core(weights, starts, float(size) ** 6, work.core)
        if kept == before:
            break
        if kept == 0:
            kept, settled = n_sets, True
            for g in range(n_sets):
                work.core[g] = 1.0
    listed = 0
    for g in range(n_sets):
        work.steps[listed] = starts[g]
        listed += int(work.core[g])
    work.steps[kept] = count

    n_passes = math.ceil(2.0 * size * size * math.log(max(size, 2)))
    fewest = (n_passes - 1) // rule.max_phases + 1 if rule.max_phases else 0
    n_steps, done, n_phases, total = n_passes * kept, 0, 0, 0.0
    _combine(information, 0.5 * n_sets / kept, one_pass, information)
    log_det = cholesky(information, factor)
    while n_steps - done >= kept:
        if math.isnan(log_det) or halt[0]:
            return PRECISION_LOST
        if n_phases == len(roots):
            return OUT_OF_ROOM
        root, length, limit = roots[n_phases][:size], n_steps - done, log_det + math.log(2.0)
        invert_factor(factor, root)
        if fewest * kept < length:
            all_leverages(root, vectors, count, weights, trial, moments, halt)
            softmax_policy(weights, starts, exponents, spread)
            _scale_sets(weights, starts, work.core, 1.0 / n_steps)
            clear(one_pass)
            add_moment(vectors, weights, 0, count, one_pass, moments, halt)
            passes, too_many, tried = fewest, length // kept + 1, fewest
            while tried < too_many and not halt[0]:
                _combine(information, float(tried), one_pass, trial)
                log_det = cholesky(trial, factor)
                passes, too_many = (passes, tried) if log_det > limit else (tried, too_many)
                tried = (passes + too_many + 1) // 2
            _combine(information, float(passes), one_pass, information)
            undecided = min(kept, length - passes * kept) if too_many > passes else 0
            length = passes * kept
            while undecided and not halt[0]:
                half, first = max(undecided // 2, 1), (done + length) % kept
                copy_matrix(information, trial)
                for low, high in ((first, min(first + half, kept)), (0, first + half - kept)):
                    if low < high:
                        add_moment(vectors, weights, work.steps[low], work.steps[high], trial, moments, halt)
                log_det = cholesky(trial, factor)
                if log_det > limit and undecided > 1:
                    undecided = half
                else:
                    copy_matrix(trial, information)
                    length, undecided = length + half, undecided - half
        done += length
        if length >= kept:
            shares[n_phases] = length
            n_phases, total = n_phases + 1, total + length
    for phase in range(n_phases):
        shares[phase] /= total
    return n_phases
