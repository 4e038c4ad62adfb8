"""Learning the distributional design of Ruan, Yang and Zhou (2021). docs/designs.md gives its steps."""

import math
from typing import NamedTuple

from ..algebra.linalg import cholesky, copy_matrix, invert_factor
from ..jit import helper, kernel
from ..play.choice import largest_in
from ..vector.layout import Floats, Integers, leading
from ..vector.simd import LANES, fma, load, splat, store
from .columns import clear
from .factored import Factored
from .learning import LearningWork, add_sets, first_pass, leverages_of_sets
from .leverage import softmax_policy

# What `learn_design` returns in place of a number of phases.
PRECISION_LOST, OUT_OF_ROOM = -1, -2


class DesignRule(NamedTuple):
    ridge: float
    max_phases: int  # 0 for no limit
    tolerance: float


@helper
def _combine(first: Floats, multiple: float, second: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for column in range(0, len(out), LANES):
            store(fma(multiple, load(second, i, column), load(first, i, column)), out, i, column)


@helper
def _set_ridge(ridge: float, out: Floats) -> None:
    clear(out, len(out), len(out))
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


@kernel
def learn_design(
    vectors: Factored, starts: Integers, rule: DesignRule, roots: Floats, shares: Floats, work: LearningWork
) -> int:
    """Write the inverse root of each phase's M_j^-1 and its p_j, and return the number of phases.

    U is held divided by the number of steps. W is fixed within a phase, so every pass adds the same matrix;
    and det U only grows, so the end of a phase is found by bisection, first of passes and then of steps.
    """
    size, n_sets, count = len(vectors.factors) * len(vectors.features), len(starts) - 1, starts[-1]
    optimal, weights, exponents, spread = work.lanes[0], work.lanes[1], work.lanes[2], work.lanes[3]
    information, trial = leading(work.squares[0], size), leading(work.squares[1], size)
    one_pass, factor, halt = leading(work.squares[2], size), leading(work.squares[3], size), work.solver.halt
    first_pass(vectors, starts, rule.tolerance, optimal, work)
    if halt[0]:
        return PRECISION_LOST
    for g in range(n_sets):
        for lane in range(starts[g], starts[g + 1], LANES):
            store(splat(math.log(starts[g + 1] - starts[g])), exponents, lane)
        work.core[g] = 1.0

    kept, settled = n_sets, size == 1
    while True:
        for lane in range(0, count, LANES):
            store(load(optimal, lane), weights, lane)
        _scale_sets(weights, starts, work.core, 1.0 / n_sets)
        clear(one_pass, size, size)
        add_sets(vectors, starts, weights, 0, n_sets, one_pass, work)
        _set_ridge(rule.ridge, information)
        # A set's own design holds its leverages near the rank, so it takes many sets to pass the limit.
        if settled or n_sets * size * (1.0 + rule.tolerance) < float(size) ** 6:
            break
        _combine(information, 1.0, one_pass, trial)
        if math.isnan(cholesky(trial, factor)) or halt[0]:
            return PRECISION_LOST
        invert_factor(factor, trial)
        leverages_of_sets(trial, vectors, starts, weights, factor, work)
        before, kept = kept, _shrink_core(weights, starts, float(size) ** 6, work.core)
        if kept == before:
            break
        if kept == 0:
            kept, settled = n_sets, True
            for g in range(n_sets):
                work.core[g] = 1.0
    listed = 0
    for g in range(n_sets):
        work.steps[listed] = g
        listed += int(work.core[g])
    work.steps[kept] = n_sets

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
        root, length, limit = leading(roots[n_phases], size), n_steps - done, log_det + math.log(2.0)
        invert_factor(factor, root)
        if fewest * kept < length:
            leverages_of_sets(root, vectors, starts, weights, trial, work)
            softmax_policy(weights, starts, exponents, spread)
            _scale_sets(weights, starts, work.core, 1.0 / n_steps)
            clear(one_pass, size, size)
            add_sets(vectors, starts, weights, 0, n_sets, one_pass, work)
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
                        add_sets(vectors, starts, weights, work.steps[low], work.steps[high], trial, work)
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
