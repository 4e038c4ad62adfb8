"""When the batches of B-MNL-CB end."""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..inputs import _checks, _frames
from ..kernels.model.ridge import NO_LIMIT
from ..kernels.vector.layout import Integers

MOST_BATCHES = 1000


def check_batch_ends(name: str, value: Any) -> tuple[int, ...] | str:
    """Increasing numbers of outcomes, or "manual"."""
    if isinstance(value, str) and value == "manual":
        return value
    listed = _frames.as_list(name, value)
    if not isinstance(listed, list | tuple | range):
        raise TypeError(f'{name} must be a list of numbers of outcomes, or "manual", not {value!r}')
    if not 1 <= len(listed) <= MOST_BATCHES:
        raise ValueError(
            f"{name} must list from 1 to {MOST_BATCHES:,} numbers of outcomes, not {len(listed):,}"
        )
    ends = tuple(_checks.whole(f"each of {name}", end) for end in listed)
    for before, after in pairwise(ends):
        if after <= before:
            raise ValueError(
                f"{name} counts from the start, so it must increase; but {after:,} follows {before:,}"
            )
    return ends


def batch_plan(updates: list[int], halves: bool, design_sets: int, open_ended: bool) -> Integers:
    """A plan (see kernels.policies.b_mnl_cb). With `halves`, the fit and the designs each get half.

    Nothing is kept of the last batch, unless it is `open_ended`, so that a refit may end it.
    """
    rows = []
    for start, end in pairwise([0, *updates]):
        fitted = (end - start + 1) // 2 if halves else end - start
        first_set = fitted if halves else 0
        rows.append((end, start + fitted, first_set, min(first_set + design_sets, end - start), 0, 0))
    return np.array([*rows, (NO_LIMIT, NO_LIMIT * open_ended, 0, design_sets * open_ended, 0, 0)], np.int64)


def planned_ends(horizon: int, n_batches: int | None) -> list[int]:
    """The number of rounds at the end of each batch. The last is the horizon."""
    if n_batches is None:
        ends = [0]
        while ends[-1] < horizon:
            ends.append(min(ends[-1] + _default_length(horizon, len(ends)), horizon))
        return ends[1:]
    low, high = 0.0, float(horizon)
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if _running_sums(middle, n_batches)[-1] < horizon else (low, middle)
    ends = [round(end) for end in _running_sums(high, n_batches)]
    if any(start >= end for start, end in pairwise([0, *ends])):
        raise ValueError(f"n_batches = {n_batches} would leave a batch empty at horizon {horizon:,}")
    return ends


def _default_length(horizon: int, batch: int) -> int:
    """ceil(T^(1 - 2^-b)), in integers: a float power can land just above a whole number."""
    length = horizon ** (2**batch - 1)
    for _ in range(batch):
        length = math.isqrt(length - 1) + 1
    return length


def _running_sums(first_length: float, n_batches: int) -> list[float]:
    """The running sums of tau_1 = a, tau_b = a sqrt(tau_(b-1))."""
    return list(accumulate(first_length ** (2 - 0.5**batch) for batch in range(n_batches)))
