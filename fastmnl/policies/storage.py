"""A learner as a file or a pickle: its settings, and the arrays of its state."""

import io
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from .._archive import PathLike, read_archive, write_archive
from ..errors import FormatError
from ..problem import Problem
from .registry import policy_from_description

if TYPE_CHECKING:
    from .base import Learner


def write_learner(learner: "Learner", file: IO[bytes]) -> None:
    header = {
        "policy": learner.policy.describe(),
        "problem": learner.problem.describe(),
        "horizon": learner.horizon,
        "seed": learner.seed,
    }
    write_archive(file, "learner", header, learner._state())


def reduce_learner(learner: "Learner") -> tuple[Any, ...]:
    buffer = io.BytesIO()
    write_learner(learner, buffer)
    return _unpickle, (buffer.getvalue(),)


def _read(file: IO[bytes], source: str) -> "Learner":
    archive = read_archive(file, source, "learner")
    try:
        with archive.reading_header() as header:
            policy = policy_from_description(header["policy"])
            learner: Learner = policy.start(Problem(**header["problem"]), header["horizon"], header["seed"])
        learner._restore(archive)
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(f"{source} cannot be loaded: {error}") from error
    return learner


def _unpickle(data: bytes) -> "Learner":
    # Stored pickles name this function: it must stay here.
    return _read(io.BytesIO(data), "the pickled learner")


def load(path: PathLike) -> "Learner":
    """Read a learner that `learner.save` wrote. It goes on exactly as the saved one would."""
    with Path(path).open("rb") as file:
        return _read(file, str(path))
