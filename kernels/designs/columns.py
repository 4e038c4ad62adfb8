"""Small sums over the rows of a lane matrix, whose columns are vectors."""

import numpy as np

from ..jit import helper, inline
from ..play.choice import count_at_least, largest_in
from ..vector.layout import Floats
from ..vector.simd import LANES, Pack, entry_of, fma, load, splat, store

_LANE_NUMBERS = np.arange(float(LANES))


@inline
def lane_numbers(first: int) -> Pack:
    return load(_LANE_NUMBERS, 0) + first


@helper
def position_of_largest(values: Floats, count: int) -> int:
    return count_at_least(values, 0, count, largest_in(values, 0, count))[1]


@inline
def combine_rows(multiples: Floats, rows: Floats, first: int, stop: int, lane: int) -> Pack:
    total = splat(0.0)
    for j in range(first, stop):
        total = fma(entry_of(multiples, j), load(rows, j, lane), total)
    return total


@inline
def combine_by_column(source: Floats, column: int, rows: Floats, stop: int, lane: int) -> Pack:
    """The sum of the first `stop` rows, each times its entry in one column of `source`."""
    total = splat(0.0)
    for j in range(stop):
        total = fma(entry_of(source, j, column), load(rows, j, lane), total)
    return total


@inline
def squared_norms(rows: Floats, lane: int) -> Pack:
    total = splat(0.0)
    for j in range(len(rows)):
        total = fma(load(rows, j, lane), load(rows, j, lane), total)
    return total


@inline
def clear(matrix: Floats, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(0, columns, LANES):
            store(splat(0.0), matrix, row, column)
