"""Getting the header and the cells of a table out of a file or a DataFrame."""

import glob
import os
import re
import tempfile
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._settings import refuse_unknown

# float64 with NaN where a value is missing, or objects: text, and None where a value is missing.
Cells: TypeAlias = NDArray[Any]

_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".dta", ".sav", ".gz", ".zip", ".npy", ".npz"}
_NUMBER_TYPES = {"float", "double", "decimal"} | {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
}
_MOST_TITLE_LINES = 100
_INVISIBLE = str.maketrans("", "", "\ufeff\u200b\u200e\u200f\u00ad")


class Table(NamedTuple):
    names: list[str]
    columns: Sequence[Cells]
    # Semicolons part the cells where a comma is the decimal mark, so that 1.234 may be over a thousand.
    semicolons: bool = False

    def position(self, name: str) -> int:
        """Find a column by its exact name, or else in any letter case and spacing."""
        found = [at for at, known in enumerate(self.names) if known == name]
        found = found or [at for at, known in enumerate(self.names) if folded(known) == folded(name)]
        if not found:
            refuse_unknown([name], self.names, "column")
        if len(found) > 1:
            places = " and ".join(str(at + 1) for at in found)
            raise ValueError(f"columns {places} share the name {name!r}; rename all but one")
        return found[0]


def folded(text: str) -> str:
    """Text without what people do not mean as a difference: case, extra spaces, how accents are stored."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split()).casefold()


def frame_table(frame: Any) -> Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"table must be a pandas DataFrame, not {type(frame).__name__}; TableEnv.from_file reads a file"
        )

    def cells(column: Any) -> Cells:
        if column.dtype.kind in "fiu":
            return column.to_numpy(np.float64, na_value=np.nan)
        return np.where(column.isna(), np.array(None), column.astype(str).to_numpy(object))

    return Table([str(name).strip() for name in frame.columns], [cells(item) for _, item in frame.items()])


def file_table(path: str | os.PathLike[str], outcome: str, encoding: str) -> Table:
    """Read a local file. In delimited text, the header is the row that names the `outcome` column."""
    import duckdb

    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"path must name a file, not {type(path).__name__}; TableEnv(frame) takes a DataFrame"
        )
    if "://" in str(path):
        raise ValueError(f"{path} is not a local file; download it first")
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    if not file.exists() or file.is_dir():
        raise ValueError(f"{path} is a folder, not a table" if file.is_dir() else f"there is no file {path}")
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"{path}: {suffix} files are not read; save the table as CSV, TSV or Parquet")
    offline: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config=offline) as database:
            database.execute("set enable_progress_bar = false")
            if suffix in _PARQUET_SUFFIXES:
                return _parquet_table(database, file)
            return _text_table(database, _text(file, encoding), outcome)
    except duckdb.Error as error:
        raise ValueError(f"{path} cannot be read as a table: {str(error).splitlines()[0]}") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C
            raise KeyboardInterrupt from None
        raise


def _literal(file: Path) -> str:
    """SQL for exactly this file. Given as a parameter, it would make DuckDB 1 import pandas."""
    return "'" + glob.escape(str(file.resolve())).replace("'", "''") + "'"


def _parquet_table(database: Any, file: Path) -> Table:
    relation = database.sql(f"from read_parquet({_literal(file)}, hive_partitioning = false)")
    casts = (
        f"#{at}::{'double' if kind.id in _NUMBER_TYPES else 'varchar'} as c{at}"
        for at, kind in enumerate(relation.types, 1)
    )
    return Table([name.strip() for name in relation.columns], _fetch(relation.project(", ".join(casts))))


def _fetch(relation: Any) -> list[Cells]:
    return [
        np.where(np.ma.getmaskarray(cells), np.array(None, cells.dtype), np.ma.getdata(cells))
        for cells in relation.fetchnumpy().values()
    ]


def _text(file: Path, encoding: str) -> str:
    try:
        text = file.read_text(encoding)
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; try utf-8, utf-16, cp1252 or latin-1") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise ValueError(
            f"{file} is not {encoding} text; save it as UTF-8, or name its encoding, as in encoding=cp1252 "
            "(Windows, Latin-1) or encoding=utf-16"
        )
    if not text.strip():
        raise ValueError(f"{file} is empty")
    return text


def _text_table(database: Any, text: str, outcome: str) -> Table:
    start = _header_start(text, outcome)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table.csv")
        copy.write_text(text[start:], "utf-8", newline="\n")
        # With no skipped or commented lines, each line is either among the cells or among the rejects.
        # The quote is fixed, or two apostrophes could join the rows between them.
        database.execute(
            f"create table cells as from read_csv({_literal(copy)}, header = false, all_varchar = true, "
            "skip = 0, comment = '', quote = '\"', sample_size = -1, store_rejects = true, "
            "hive_partitioning = false)"
        )
    columns = _fetch(database.table("cells"))
    if len(columns) == 1:  # The header has more, so no dialect fitted the rows below it.
        raise ValueError('the rows cannot be split into columns; look for a quotation mark (") left open')
    (delimiter,) = database.execute("select delimiter from reject_scans").fetchone() or [","]
    rejects = database.execute("select line, error_type, csv_line from reject_errors order by line")
    for line, kind, content in rejects.fetchall():
        if content.strip(f" \t\n{delimiter}"):
            line += text.count("\n", 0, start)
            raise ValueError(
                f"line {line} does not fit the header's {len(columns)} columns ({kind.lower()}): "
                f"{content.strip()[:80]!r}"
            )
    rows = np.flatnonzero([any(map(_is_filled, row)) for row in zip(*columns, strict=True)])
    names = [(column[0] or "").strip() for column in columns]
    return Table(names, [column[rows[1:]] for column in columns], delimiter == ";")


def _is_filled(cell: str | None) -> bool:
    return bool(cell and not cell.isspace())


def _header_start(text: str, outcome: str) -> int:
    """Pass over any title: find the first line that names the outcome column and another."""
    wanted, top = _words(outcome), text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]
    if outcome.isdigit():  # Further down, this is a value in a row, not a name.
        top = top[:1]
    offset = start = quotes = 0
    for line in top:
        if quotes % 2 == 0:  # Otherwise a quoted cell goes on in this line.
            start = offset
        offset, quotes = offset + len(line) + 1, quotes + line.count('"')
        words = _words(text[start:offset])
        if wanted in words and words != wanted:
            return start
    fullest = max(top[:10], key=lambda line: _words(line).count("|"))
    raise ValueError(
        f"no header names the outcome column {outcome!r} and a feature, parted by commas, semicolons, tabs "
        f"or bars; the table starts with {fullest[:200]!r}"
    )


def _words(line: str) -> str:
    """The pieces of text between a line's punctuation, as |one|two|."""
    pieces = map(folded, re.split('[,;|\t"]', line))
    return f"|{'|'.join(filter(None, pieces))}|"
