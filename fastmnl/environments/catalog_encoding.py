"""The users or the items of a log as feature vectors, and later ones encoded in the same way."""

import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..inputs import _frames
from ..kernels.vector.layout import Floats, Integers
from .table_cells import Column
from .table_encoding import Scaling, encode_features
from .table_reading import Table, frame_table


class Encoder(NamedTuple):
    """Each column in use, with its sorted categories or None for a number; and their scaling."""

    categories: dict[str, list[str] | None]
    scaling: Scaling

    def rows(self, name: str, frame: Any) -> Floats:
        if _frames.named_columns(frame) is None:
            raise TypeError(f"{name} must be a pandas DataFrame or a polars one, not {type(frame).__name__}")
        table = frame_table(frame)
        try:
            columns = [Column.of(each, table.columns[table.position(each)]) for each in self.categories]
            return self.scaling.rows(np.hstack(list(map(self._values, columns)), dtype=np.float64))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    def _values(self, column: Column) -> Floats:
        column.refuse_missing()
        known = self.categories[column.name]
        if known is None:
            if column.is_text and len(column.codes):
                raise ValueError(f"column {column.name!r} must hold numbers, as in the log, and not text")
            return column.numbers(".")[:, None] if len(column.codes) else np.zeros((0, 1))
        labels = column.labels()
        if any(new := [label not in known for label in labels]):
            raise ValueError(f"{column.where(new)}, but the log's categories are {reprlib.repr(known)}")
        return np.eye(len(known))[list(map(known.index, labels)), 1:][column.codes]


class Side:
    """The users or the items of a table: their distinct `rows`, and which one each row of the table has."""

    def __init__(self, table: Table, side: str, settings: Mapping[str, Any]) -> None:
        own = {table.position(name): name for name in settings[side]}
        categorical = [name for name in settings["categorical"] if table.position(name) in own]
        try:
            names, self.values = encode_features(
                table, settings[side], categorical, settings["decimal"], chosen=True
            )
        except ValueError as error:
            raise ValueError(f"{side}: {error}") from None
        self.encoder = Encoder({}, Scaling.of(self.values))
        for at, name in own.items():
            column = Column.of(name, table.columns[at])
            if at in map(table.position, categorical) or not column.decimal_marks():
                self.encoder.categories[name] = sorted({*column.labels()})
            elif name in names:  # A number that never varies is left out.
                self.encoder.categories[name] = None
        # Adding 0 turns -0 into 0.
        _, firsts, of_row = np.unique(self.values + 0.0, axis=0, return_index=True, return_inverse=True)
        self.names, self.rows = (*names, "constant"), self.encoder.scaling.rows(self.values[firsts])
        self.of_row: Integers = of_row.ravel()
