"""Reading a saved learner of a built-in policy."""

import io
from pathlib import Path
from typing import IO

from ..engine.learner import Learner, restored
from ..errors import FormatError
from ..io.archive import PathLike, read_archive
from .registry import policy_from_description


def _read(file: IO[bytes], source: str) -> Learner:
    archive = read_archive(file, source, "learner")
    try:
        with archive.reading_header() as header:
            policy = policy_from_description(header["policy"])
        return restored(policy, archive)
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(f"{source} cannot be loaded: {error}") from error


def _unpickle(data: bytes) -> Learner:
    # Pickles of format version 1 name this function: it must stay here.
    return _read(io.BytesIO(data), "the pickled learner")


def load(path: PathLike) -> Learner:
    """Read a learner that `learner.save` wrote. It goes on exactly as the saved one would."""
    with Path(path).open("rb") as file:
        return _read(file, str(path))
