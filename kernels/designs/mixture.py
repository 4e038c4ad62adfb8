"""B-MNL-CB's policy on the survivors: designs on the arms and on each of their K lifts, equally likely."""

from typing import Any

import numpy as np

from ..jit import helper, inline
from ..play.arms import copy_arms, same_arms
from ..state.base import Room, State
from ..state.fields import (
    Used,
    constant,
    derived,
    lane_shape,
    pack_shape,
    room,
    scratch,
    shapes_of,
    square_shape,
    stored,
)
from ..vector.layout import Floats, Integers, leading
from ..vector.simd import LANES, splat, store
from .factored import Factored
from .goptimal import DesignWork, design_work, g_optimal_weights
from .leverage import softmax_set
from .lifting import Correction, LiftWork, lift, lift_work

G_OPTIMAL = -1  # in place of a phase
UNLEARNT = -1  # in place of a number of phases


_PHASES = Used("phase_room", 1, lambda mixture: mixture.n_phases.max())


def _n_parts(n: Any) -> int:
    return int((n.n_outcomes + 1) * (n.phase_room + 1))


def _are_shares_whole(mixture: "Mixture") -> bool:
    shares = np.where(np.arange(mixture.shares.shape[1]) < mixture.n_phases[:, None], mixture.shares, 0.0)
    gaps = 2 * mixture.n_designs * shares.sum(axis=1) - (mixture.n_phases > 0)
    return bool((shares >= 0).all() and (abs(gaps) < 1e-9).all())


class Mixture(State):
    """Design 0 works on the arms, and design i on the arms lifted by column i - 1."""

    uniform: bool = constant()  # there is no design, and the draw is uniform
    design_tolerance: float = constant(0.01)
    expected_phases: int = constant()
    param_bound: float = constant()
    phase_room: Room = room("phase_room", lambda n: n.expected_phases)
    n_designs: int = stored(  # in use
        lambda n: not n.uniform, valid=lambda m: m.n_designs in ((0,) if m.uniform else (1, len(m.n_phases)))
    )
    n_phases: Integers = stored(lambda n: (n.n_outcomes + 1,))  # with none, a design is G-optimal alone
    # Per design and phase: its chance in the whole mixture, p_j / (2 n_designs), and the W with W'W = M_j.
    shares: Floats = stored(lambda n: (n.n_outcomes + 1, n.phase_room), used=_PHASES, valid=_are_shares_whole)
    roots: Floats = stored(lambda n: square_shape(n.n_outcomes + 1, n.phase_room, n.size), used=_PHASES)
    # The estimate and the B (see Correction) that lift the arms.
    theta: Floats = derived(lambda n: (n.n_outcomes, n.dim))
    arm_root: Floats = stored(lambda n: square_shape(n.dim * n.corrected))
    log_scale: Floats = derived(lambda n: (1,))

    # The last set of survivors with what is known of it, since a fixed arm set brings it back each round.
    arms: Floats = scratch(lambda n: lane_shape(n.dim, n.most_arms))
    extent: Integers = derived(lambda n: (2,))  # 0, and its size
    serial: int = derived()
    lifted: int = derived()  # the design that `factors` serves
    # K rows that lift the arms, a row of ones, and two rows of scratch space.
    factors: Floats = scratch(lambda n: lane_shape(n.n_outcomes + 3, n.most_arms))
    # For each design, a row for its G-optimal design and one for each phase; and each row's `serial`.
    weights: Floats = scratch(lambda n: lane_shape(_n_parts(n), n.most_arms))
    stamps: Integers = derived(lambda n: (_n_parts(n),))
    pack: Floats = scratch(lambda n: pack_shape(n.size))
    lift: LiftWork = scratch(lambda n: shapes_of(lift_work(n.n_outcomes)))
    solver: DesignWork = scratch(lambda n: shapes_of(design_work(n.size, n.most_arms)))


@inline
def correction_of(mixture: Mixture) -> Correction:
    return Correction(mixture.arm_root, mixture.log_scale, 2.0 * mixture.param_bound)


@inline
def take_set(features: Floats, start: int, count: int, mixture: Mixture) -> None:
    """Make these arms the set that `weigh` works on."""
    features = leading(features, len(mixture.arms))
    if count != mixture.extent[1] or not same_arms(features, start, mixture.arms, 0, count):
        copy_arms(features, start, count, mixture.arms)
        for lane in range(0, count, LANES):
            store(splat(1.0), mixture.factors, len(mixture.theta), lane)
        mixture.extent[1], mixture.lifted = count, 0
        mixture.serial += 1


@inline
def forget_set(mixture: Mixture) -> None:
    """What was known of the last set is void once the mixture changes or moves."""
    mixture.extent[1] = 0


@helper
def weigh(mixture: Mixture, design: int, phase: int) -> int:
    """Return the row of `weights` with the chances of the set's arms under one part of the mixture."""
    row = design * (mixture.shares.shape[1] + 1) + phase + 1
    if mixture.stamps[row] == mixture.serial:
        return row
    mixture.stamps[row] = mixture.serial
    (n_outcomes, dim), count, weights = mixture.theta.shape, mixture.extent[1], mixture.weights[row]
    vectors = Factored(mixture.factors[n_outcomes : n_outcomes + 1], mixture.arms)
    # Independent arms stay so when lifted, and get equal weights either way.
    if phase == G_OPTIMAL and (design == 0 or count <= dim):
        rank = g_optimal_weights(vectors, 0, count, mixture.design_tolerance, weights, mixture.solver)
        if design == 0 or rank == count:
            return row
    if design:
        vectors = Factored(mixture.factors[:n_outcomes], mixture.arms)
        if mixture.lifted != design:
            lift(
                mixture.theta,
                correction_of(mixture),
                design - 1,
                mixture.arms,
                count,
                mixture.factors,
                mixture.lift,
            )
            mixture.lifted = design
    if phase == G_OPTIMAL:
        g_optimal_weights(vectors, 0, count, mixture.design_tolerance, weights, mixture.solver)
        return row
    root, scratch = (
        mixture.roots[design, phase][: len(vectors.factors) * dim],
        mixture.factors[n_outcomes + 1 :],
    )
    softmax_set(root, vectors, mixture.extent, weights, scratch, mixture.pack)
    return row


@inline
def draw_from(chances: Floats, count: int, uniform: float) -> int:
    """Invert the distribution function. Rounding never lands on a chance of zero."""
    drawn, before = 0, 0.0
    for position in range(count):
        drawn = position if (chances[position] > 0.0) & (before <= uniform) else drawn
        before += chances[position]
    return drawn


@inline
def split_draw(mixture: Mixture, uniform: float) -> tuple[int, float]:
    """The design that a uniform picks, and a uniform for its phases: negative for its G-optimal design."""
    design = min(int(uniform * mixture.n_designs), mixture.n_designs - 1)
    return design, 2.0 * (uniform * mixture.n_designs - design) - 1.0


@inline
def draw_part(mixture: Mixture, uniform: float) -> tuple[int, int]:
    """The design and the phase that a uniform picks."""
    design, rest = split_draw(mixture, uniform)
    if rest < 0.0 or mixture.n_phases[design] == 0:
        return design, G_OPTIMAL
    return design, draw_from(mixture.shares[design], mixture.n_phases[design], rest / (2 * mixture.n_designs))


@inline
def part_share(mixture: Mixture, design: int, phase: int) -> float:
    """The chance that `draw_part` picks this part."""
    if phase != G_OPTIMAL:
        return mixture.shares[design, phase]
    return (0.5 if mixture.n_phases[design] else 1.0) / mixture.n_designs
