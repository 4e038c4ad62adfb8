"""Adding up regret and reward."""

from numpy import uint64

from ..jit import inline
from ..state.base import State
from ..state.fields import derived, given, stored
from ..vector.layout import Floats, Integers
from ..world.block import OUTCOME, REGRET, REWARD, UNIFORM_REGRET, Block
from ..world.world import World

# Rounds are added plainly up to each multiple of this, so no sum depends on where blocks end.
_PART = 256


class Tally(State):
    """Running sums of regret, uniform play's regret and reward, and their values at chosen rounds."""

    done: int = stored()
    # For each: the sum of whole parts, the rounding error that it has shed, and the sum of the open part.
    sums: Floats = stored(lambda n: (3, 3))
    rounds: Integers = given(1)  # increasing, and ending at the horizon
    curves: Floats = given(3)  # (seeds, 3, len(rounds))
    seed: int = derived()
    mark: int = derived()  # the next of `rounds`


@inline
def gather_gains(world: World, block: Block, chosen: Integers, first: int, stop: int) -> None:
    truth, gains, features, dim = block.truth, block.gains, block.offered.features, world.thetas.shape[2]
    for t in range(uint64(first), uint64(stop)):
        lane, best = uint64(block.offered.starts[t] + chosen[t]), truth.best[t]
        outcome = truth.outcomes[lane]
        k = uint64(max(outcome - 1, 0))
        reward = features[uint64(dim) + k, lane] if len(features) > dim else world.rewards[k]
        gains[REGRET, t], gains[UNIFORM_REGRET, t] = best - truth.means[lane], best - truth.average[t]
        gains[REWARD, t], gains[OUTCOME, t] = world.base_payout + (outcome > 0) * reward, outcome


@inline
def _close_part(sums: Floats, row: int) -> None:
    """Knuth's two-sum, so that a billion tiny regrets lose nothing to rounding."""
    total, term = sums[row, 0], sums[row, 2]
    rounded = total + term
    absorbed = rounded - total
    sums[row, 1] += (total - (rounded - absorbed)) + (term - absorbed)
    sums[row, 0], sums[row, 2] = rounded, 0.0


@inline
def add_gains(tally: Tally, gains: Floats, first: int, stop: int) -> None:
    sums, curves, done, mark = tally.sums, tally.curves[tally.seed], tally.done, tally.mark
    while first < stop:
        part_end = min(first + _PART - (done & (_PART - 1)), stop)
        regret, uniform, reward = sums[REGRET, 2], sums[UNIFORM_REGRET, 2], sums[REWARD, 2]
        for t in range(uint64(first), uint64(part_end)):
            regret, uniform, reward = (
                regret + gains[REGRET, t],
                uniform + gains[UNIFORM_REGRET, t],
                reward + gains[REWARD, t],
            )
            done += 1
            if done == tally.rounds[uint64(mark)]:
                for row, part in enumerate((regret, uniform, reward)):
                    curves[row, uint64(mark)] = sums[row, 0] + (sums[row, 1] + part)
                mark += 1
        sums[REGRET, 2], sums[UNIFORM_REGRET, 2], sums[REWARD, 2], first = regret, uniform, reward, part_end
        for row in range(0 if done & (_PART - 1) else 3):
            _close_part(sums, row)
    tally.done, tally.mark = done, mark
