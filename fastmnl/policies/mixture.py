"""The memory and the files of B-MNL-CB's mixture of designs, and of the arm sets that it is learnt from."""

import numpy as np

from ..io.archive import Archive, State
from ..kernels.designs.lifting import Correction
from ..kernels.designs.mixture import G_OPTIMAL, Mixture
from ..kernels.vector.layout import ArmSets, Floats, Integers, lane_matrix, stacked_squares, unpadded


def first_mixture(
    theta: Floats, correction: Correction, tolerance: float, uniform: bool, room: int
) -> Mixture:
    """The uniform or the G-optimal design alone, with room for that many phases of each design."""
    n_designs, n_phases = np.array([not uniform], np.int64), np.zeros(len(theta) + 1, np.int64)
    return Mixture(n_designs, n_phases, *_phase_tables(theta, room), theta, correction, tolerance)


def _phase_tables(theta: Floats, room: int) -> tuple[Floats, Floats]:
    shape = len(theta) + 1, room
    roots = stacked_squares(shape[0] * room, theta.size)
    return np.zeros(shape), roots.reshape(*shape, *roots.shape[1:])


def copy_mixture(mixture: Mixture, room: int) -> Mixture:
    """A copy with room for at least the phases that it has. It shares the estimate and B."""
    shares, roots = _phase_tables(mixture.theta, max(room, mixture.n_phases.max()))
    for design, count in enumerate(np.maximum(mixture.n_phases, 0).tolist()):
        shares[design, :count], roots[design, :count] = (
            mixture.shares[design, :count],
            mixture.roots[design, :count],
        )
    return Mixture(mixture.n_designs.copy(), mixture.n_phases.copy(), shares, roots, *mixture[4:])


def _parts(n_phases: Integers, room: int) -> tuple[Integers, Integers]:
    """The design and the phase of each part of a mixture, in the order in which they are stored."""
    designs, rows = (np.arange(G_OPTIMAL, room) < n_phases[:, None]).nonzero()
    return designs.astype(np.int64), rows + G_OPTIMAL


def mixture_state(mixture: Mixture) -> State:
    n_phases = mixture.n_phases[: mixture.n_designs[0]]
    designs, phases = _parts(n_phases, mixture.shares.shape[1])
    softmax, shares = phases != G_OPTIMAL, np.where(n_phases[designs], 0.5, 1.0) / max(len(n_phases), 1)
    shares[softmax] = mixture.shares[designs[softmax], phases[softmax]]
    return {
        "shares": shares,
        "designs": designs,
        "phases": np.where(softmax, np.cumsum(softmax, dtype=np.int64) - 1, G_OPTIMAL),  # positions in roots
        "roots": unpadded(mixture.roots)[designs[softmax], phases[softmax]],
        "arm_inverse_root": unpadded(mixture.correction.arm_root),
    }


def restore_mixture(archive: Archive, first: Mixture) -> Mixture:
    """Read a `mixture_state`. `first` gives what the settings fix: the sizes, and the estimate to lift by."""
    size, most, shares = first.theta.size, len(first.n_phases), archive.array("shares", None)
    designs = archive.array("designs", len(shares), dtype=np.int64)
    if ((designs < 0) | (designs >= most)).any() or (np.diff(designs) < 0).any():
        raise archive.damaged("designs")
    n_parts = np.bincount(designs).astype(np.int64)
    if len(n_parts) not in (first.n_designs[0], first.n_designs[0] * most) or not n_parts.all():
        raise archive.damaged("designs")
    n_phases = np.pad(n_parts - 1, (0, most - len(n_parts)))
    room, n_designs = max(first.shares.shape[1], n_phases.max()), np.array([len(n_parts)], np.int64)
    mixture = Mixture(
        n_designs, n_phases, *_phase_tables(first.theta, room), first.theta, first.correction, first.tolerance
    )
    phases = _parts(n_parts - 1, room)[1]
    softmax = phases != G_OPTIMAL
    if not np.array_equal(archive.array("phases", len(shares), dtype=np.int64) != G_OPTIMAL, softmax):
        raise archive.damaged("phases")
    at = designs[softmax], phases[softmax]
    mixture.shares[at] = shares[softmax]
    if (shares < 0).any() or (
        abs(2 * len(n_parts) * mixture.shares.sum(axis=1) - (n_phases > 0)) > 1e-9
    ).any():
        raise archive.damaged("shares")
    unpadded(mixture.roots)[at] = archive.array("roots", len(at[0]), size, size)
    archive.fill("arm_inverse_root", unpadded(mixture.correction.arm_root))
    return mixture


def with_room(sets: ArmSets, count: int, n_sets: int, n_lanes: int) -> ArmSets:
    """A copy of the first `count` sets, with room for `n_sets` sets of `n_lanes` arms in all."""
    larger = ArmSets(lane_matrix(len(sets.features), n_lanes), np.zeros(n_sets + 1, np.int64))
    if count:
        larger.starts[: count + 1] = sets.starts[: count + 1]
        larger.features[:, : sets.starts[count]] = sets.features[:, : sets.starts[count]]
    return larger


def sets_state(sets: ArmSets, count: int) -> State:
    return {"arms": sets.features[:, : sets.starts[count]].T, "sizes": np.diff(sets.starts[: count + 1])}


def restore_sets(archive: Archive, dim: int, count: int) -> ArmSets:
    rows, sizes = archive.array("arms", None, dim), archive.array("sizes", count, dtype=np.int64)
    if ((sizes < 1) | (sizes > len(rows))).any() or sizes.sum() != len(rows):
        raise archive.damaged("sizes")
    return ArmSets(rows.T, np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64))
