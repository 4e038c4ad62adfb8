"""Turning the columns of a table into feature vectors and outcomes."""

import logging
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..inputs import _limits
from ..kernels.vector.layout import Floats, Outcomes
from .table_cells import Column
from .table_reading import Table

logger = logging.getLogger("fastmnl")

_MOST_CATEGORIES = 200
# In fewer rows, distinct values are no sign of an identifier.
_FEWEST_ROWS_TO_JUDGE = 20
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]|__index_level_\d+__")


def encode_outcomes(table: Table, outcome: str, labels: Sequence[str]) -> Outcomes:
    """The position in `labels` of each row's outcome."""
    column = Column.of(outcome, table.columns[table.position(outcome)])
    if not len(column.codes):
        raise ValueError("the table has a header but no rows")
    column.refuse_missing(labels)
    found = column.labels()
    if {*labels} == {"0", "1"}:
        found = [{"false": "0", "true": "1"}.get(label, label) for label in found]
    if unpaid := sorted({*found} - {*labels}):
        listed = ", ".join(unpaid[:10]) + (", ..." if len(unpaid) > 10 else "")
        raise ValueError(
            f"{column.where([label not in labels for label in found])}, and rewards has no such label; "
            f"give a reward for each of: {listed}"
        )
    if len({*found}) == 1:
        raise ValueError(f"column {outcome!r} holds {found[0]!r} in every row, so there is nothing to learn")
    if unseen := [label for label in labels if label not in found]:
        logger.warning("rewards names %s, which column %r never holds", ", ".join(unseen), outcome)
    return np.array([labels.index(label) for label in found], np.int32)[column.codes]


def other_columns(table: Table, outcome: str) -> tuple[str, ...]:
    """The features of a user who names none: every column but the outcome."""
    for at, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        if not name and any(str(cell or "").strip() for cell in cells):
            raise ValueError(f"column {at + 1} has no name; name it, or list the features to use")
    skipped = table.position(outcome)
    return tuple(name for at, name in enumerate(table.names) if name and at != skipped)


def encode_features(
    table: Table, features: Sequence[str], categorical: Sequence[str], decimal: str | None, chosen: bool
) -> tuple[list[str], Floats]:
    """The names and values of the features, with a 0/1 feature for each category but a column's first.

    `chosen` says that the user named the features, and so means even one that looks like a row number.
    """
    positions, forced = list(map(table.position, features)), set(map(table.position, categorical))
    for at in forced.difference(positions):
        raise ValueError(f"categorical names {table.names[at]!r}, which is not among the features")
    columns = [Column.of(name, table.columns[at]) for name, at in zip(features, positions, strict=True)]
    readable = [
        "" if at in forced else column.decimal_marks() for at, column in zip(positions, columns, strict=True)
    ]
    names: list[str] = []
    parts: list[Floats] = []
    for at, column, marks in zip(positions, columns, readable, strict=True):
        column.refuse_missing()
        if marks:
            numbers = column.numbers(_settle(column, marks, decimal, table.semicolons or "," in readable))
            if _is_numeric_id(column.name, numbers):
                if not chosen:
                    raise ValueError(f"column {column.name!r} looks like an ID; list the features to use")
                logger.warning("column %r looks like an ID, and is used as a number", column.name)
            titles, values = [column.name] if np.ptp(numbers) else [], numbers[:, None]
        else:
            if at not in forced:
                _refuse_unfit_text(column)
            titles, values = _indicators(column, len(names))
        if not titles:
            logger.warning("column %r is the same in every row, and is left out", column.name)
            continue
        names += titles
        parts.append(values)
    if not names:
        raise ValueError("the table needs a feature column whose values differ between rows")
    return names, np.hstack(parts, dtype=np.float64)


def _settle(column: Column, marks: str, decimal: str | None, comma_likely: bool) -> str:
    """Narrow down the decimal marks that fit a column, as far as is safe."""
    if decimal is None:
        has_comma = column.is_text and any("," in value for value in column.values)
        return marks if has_comma or comma_likely else marks[0]
    if decimal not in marks:
        odd = column.matches(lambda value: marks in value)
        raise ValueError(f'{column.where(odd)}, which is no number with decimal="{decimal}"')
    return decimal


def _is_numeric_id(name: str, numbers: Floats) -> bool:
    if (numbers % 1).any():
        return False
    count = len(numbers)
    consecutive = np.ptp(numbers) + 1 == count == len(np.unique(numbers))
    return bool((consecutive and count >= _FEWEST_ROWS_TO_JUDGE) or _ID_NAME.fullmatch(name))


def _refuse_unfit_text(column: Column) -> None:
    """Refuse a column that is text, but not a set of categories."""
    count, n_rows = len(column.values), len(column.codes)
    too_many = count > _MOST_CATEGORIES or 2 * count > n_rows >= _FEWEST_ROWS_TO_JUDGE
    if count > 1 and (not too_many or column.is_mostly_figures()):
        column.refuse_disguised_numbers()
    if too_many:
        raise ValueError(
            f"column {column.name!r} looks like an ID or free text: {count:,} different values in {n_rows:,} "
            f"rows, each of which would become a feature; leave it out of features, or insist with "
            f"categorical={column.name}"
        )


def _indicators(column: Column, dim_so_far: int) -> tuple[list[str], Floats]:
    # Sorted, so that the order of the rows does not decide which category is the reference.
    categories, codes = np.unique(np.array(column.labels(), object), return_inverse=True)
    count, n_rows = len(categories), len(column.codes)
    if dim_so_far + count > _limits.MAX_DIM:
        raise ValueError(
            f"column {column.name!r} has {count:,} categories, which takes the table above the limit of "
            f"{_limits.MAX_DIM:,} features; leave it out, or merge categories"
        )
    # Encoding, scaling and fitting each hold a copy.
    _limits.check_memory(32 * n_rows * (dim_so_far + count), "this table", "use fewer rows or categories")
    titles = [f"{column.name}={category}" for category in categories[1:]]
    return titles, codes[column.codes, None] == np.arange(1, count)


class Scaling(NamedTuple):
    """Standardises each feature, appends a constant, and divides all rows by the longest one's norm."""

    centre: Floats
    spread: Floats  # taken out first, so that no square underflows
    deviation: Floats
    longest: float

    @classmethod
    def of(cls, values: Floats) -> "Scaling":
        centred = values - (centre := values.mean(axis=0))
        spread = np.abs(centred).max(axis=0)
        standard = cls(centre, spread, (centred / spread).std(axis=0), 1.0)
        return standard._replace(longest=math.sqrt(np.square(standard.rows(values)).sum(axis=1).max()))

    def rows(self, values: Floats) -> Floats:
        standard = (values - self.centre) / self.spread / self.deviation
        return np.ascontiguousarray(np.column_stack([standard, np.ones(len(values))]) / self.longest)


def into_unit_ball(values: Floats) -> Floats:
    return Scaling.of(values).rows(values)
