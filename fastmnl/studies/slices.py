"""A run as a chain of slices. Each goes from bytes to bytes, so a worker needs no disk and keeps nothing."""

import io
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from ..execution.setup import Setup
from ..io.archive import read_archive, versions, write_archive
from .result_file import write_result

_BLOCK_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Slice:
    """Play on from a checkpoint, or from round 0, for about `seconds` and at least one block.

    A run that cannot store its state is played to its end.
    """

    setup: Setup
    seed: int
    seconds: float
    checkpoint: bytes | None = field(default=None, repr=False)
    # For threads only: hears the rounds played after each block, and says whether to stop early.
    should_stop: Callable[[int], bool] | None = None


class Reached(NamedTuple):
    done: int
    file: bytes  # the result if the horizon is reached, and otherwise a checkpoint, or nothing
    versions: dict[str, str]


def play_slice(task: Slice) -> Reached:
    run = task.setup.start(task.seed, brief=task.seconds < _BLOCK_SECONDS)
    if task.checkpoint is not None:
        run.restore(read_archive(io.BytesIO(task.checkpoint), "its checkpoint", "checkpoint"))
    run.warm_up()
    deadline = time.monotonic() + (task.seconds if run.resumable else float("inf"))
    with closing(run.steps()) as steps:
        for _ in steps:
            if (task.should_stop and task.should_stop(run.done)) or time.monotonic() >= deadline:
                break
    file = io.BytesIO()
    if run.done == run.horizon:
        write_result(file, run.result(task.setup.settings))
    elif run.resumable:
        header = {**task.setup.settings, "seed": task.seed, "versions": versions()}
        write_archive(file, "checkpoint", header, run.state())
    return Reached(run.done, file.getvalue(), versions())
