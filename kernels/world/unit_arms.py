"""Whole blocks of arms that are uniform on the cube, and scaled to norm 1."""

from ..calls import call
from ..jit import kernel
from ..vector.pcg import next_signed, start_lanes
from ..vector.simd import LANES, fma, load, maximum, splat, sqrt, store
from .block import Block
from .truth import piece_rounds
from .world import ARMS, World


@kernel
def fill_cube(world: World, block: Block, number: int) -> None:
    """A `World.fill` whose arms are the rows of 2 * Generator.random((n, d)) - 1, scaled."""
    features, dim, truth, lane = block.offered.features, len(block.offered.features), block.truth, 0
    states, step, leap = start_lanes(world.keys[ARMS], block.start, world.n_arms, dim)
    count, rounds = block.count, piece_rounds(block)
    for first in range(0, count, rounds):
        stop, begin = min(first + rounds, count), lane
        while lane < stop * world.n_arms:
            norm2 = splat(0.0)
            for j in range(dim - 1):
                value, states = next_signed(states, step)
                store(value, features, j, lane)
                norm2 = fma(value, value, norm2)
            value, states = next_signed(states, leap)
            store(value, features, dim - 1, lane)
            # The scale waits among the means, so that nothing here waits for the root and the division.
            store(1.0 / sqrt(maximum(fma(value, value, norm2), 1e-300)), truth.means, lane)
            lane += LANES
        for j in range(dim):
            for at in range(begin, lane, LANES):
                store(load(features, j, at) * load(truth.means, at), features, j, at)
        call(world.reveal, world, block, number, first, stop)
