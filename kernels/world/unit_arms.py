"""Whole blocks of arms that are uniform on the cube, and scaled to norm 1."""

from ..calls import call
from ..jit import kernel
from ..vector.pcg import next_signed, start_lanes
from ..vector.seeding import repeated
from ..vector.simd import LANES, fma, load, splat, store
from ..vector.singles import inverse_roots
from .block import Block
from .world import ARMS, World


@kernel
def fill_cube(world: World, block: Block, number: int) -> None:
    """A `World.fill` whose arms are the rows of 2 * Generator.random((n, d)) - 1, scaled."""
    features, norms, n_lanes = block.offered.features, block.truth.means, block.count * world.n_arms
    first, step, _ = start_lanes(world.keys[ARMS], block.start, world.n_arms, len(features))
    leap = repeated(step, LANES * len(features))
    # One feature at a time, since the registers can hold one jump. The norms wait where the means will go.
    for j in range(len(features)):
        states = first
        for lane in range(0, n_lanes, LANES):
            value, states = next_signed(states, leap)
            store(value, features, j, lane)
            store(fma(value, value, load(norms, lane) if j else splat(1e-36)), norms, lane)
        first = next_signed(first, step)[1]
    for lane in range(0, n_lanes, 2 * LANES):
        other = lane + LANES if lane + LANES < n_lanes else lane
        low, high = inverse_roots(load(norms, lane), load(norms, other))
        store(low, norms, lane)
        store(high, norms, other)
    for lane in range(0, n_lanes, LANES):
        for j in range(len(features)):
            store(load(features, j, lane) * load(norms, lane), features, j, lane)
    call(world.reveal, world, block, number, 0, block.count)
