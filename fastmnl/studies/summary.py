"""The table of a folder's runs, for spreadsheets and pandas."""

import csv
import hashlib
import io
import json
import math
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ..io.archive import atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cell(value: Any) -> Any:
    """A value as the table holds it."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    # A spreadsheet would take such text for a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _digest_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def write_summary(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows of `cell` values, and the digest by which `read_summary` knows that nobody changed them."""
    columns = list(dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, rows)))))
    text = io.StringIO()
    csv.writer(text).writerows([columns, *(map(row.get, columns) for row in rows)])
    data = text.getvalue().encode(errors="backslashreplace")
    with atomic_write(path) as file:
        file.write(data)
    _digest_file(path).write_bytes(hashlib.sha256(data).hexdigest().encode())


def read_summary(path: Path) -> tuple[dict[str, dict[str, str]], int]:
    """The rows by their `file`, and when they were written, in nanoseconds. An edited table has no rows."""
    try:
        written, data = path.stat().st_mtime_ns, path.read_bytes()
        if _digest_file(path).read_bytes() != hashlib.sha256(data).hexdigest().encode():
            return {}, 0
        return {row["file"]: row for row in csv.DictReader(io.StringIO(data.decode(), newline=""))}, written
    except (OSError, csv.Error):
        return {}, 0
