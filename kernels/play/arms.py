"""Moving arms between lanes."""

from numpy import uint64

from ..jit import inline
from ..vector.layout import Floats
from ..vector.simd import LANES, load, store


@inline
def copy_arm(source: Floats, lane: int, target: Floats, target_lane: int, rows: int) -> None:
    for j in range(uint64(rows)):
        target[j, uint64(target_lane)] = source[j, uint64(lane)]


@inline
def copy_arms(source: Floats, start: int, count: int, target: Floats) -> None:
    """Copy `count` arms, and the rest of their last pack, to the first lanes of `target`."""
    for j in range(source.shape[0]):
        for lane in range(0, count, LANES):
            store(load(source, j, start + lane), target, j, lane)


@inline
def same_arms(left: Floats, left_start: int, right: Floats, right_start: int, count: int) -> bool:
    for j in range(left.shape[0]):
        for arm in range(count):
            if left[j, left_start + arm] != right[j, right_start + arm]:
                return False
    return True
