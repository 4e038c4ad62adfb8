"""When the batches of B-MNL-CB end."""

import math
from itertools import accumulate, pairwise


def batch_ends(horizon: int, n_batches: int | None) -> list[int]:
    """The number of rounds at the end of each batch. The last is the horizon."""
    if n_batches is None:
        ends = [0]
        while ends[-1] < horizon:
            ends.append(min(ends[-1] + _default_length(horizon, len(ends)), horizon))
        return ends[1:]
    low, high = 0.0, float(horizon)
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if _planned_ends(middle, n_batches)[-1] < horizon else (low, middle)
    ends = [round(end) for end in _planned_ends(high, n_batches)]
    if any(start >= end for start, end in pairwise([0, *ends])):
        raise ValueError(f"n_batches = {n_batches} would leave a batch empty at horizon {horizon:,}")
    return ends


def _default_length(horizon: int, batch: int) -> int:
    """ceil(T^(1 - 2^-b)), in integers: a float power can land just above a whole number."""
    length = horizon ** (2**batch - 1)
    for _ in range(batch):
        length = math.isqrt(length - 1) + 1
    return length


def _planned_ends(first_length: float, n_batches: int) -> list[float]:
    """The running sums of tau_1 = a, tau_b = a sqrt(tau_(b-1))."""
    return list(accumulate(first_length ** (2 - 0.5**batch) for batch in range(n_batches)))
