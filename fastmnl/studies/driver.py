"""Hands slices to the workers, and writes what comes back. Only this side touches the folder."""

import logging
import threading
from collections import deque
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._archive import atomic_write
from .._interrupts import raise_if_interrupted
from .folder import Folder
from .plan import Job
from .slices import Reached, Slice, play_slice
from .workers import Workers

logger = logging.getLogger("fastmnl.studies")

_POLL_SECONDS = 0.2
_LAST_CHECKPOINT_SECONDS = 1.0
# A slice lasts a second for this many bytes that travel with it, so that moving them stays a small share.
_BYTES_PER_SECOND = 10e6


class Driver:
    def __init__(self, folder: Folder, workers: Workers, checkpoint_seconds: float, bar: Any) -> None:
        self._folder, self._workers, self._seconds, self._bar = folder, workers, checkpoint_seconds, bar
        self._threads = isinstance(workers.executor, ThreadPoolExecutor)
        self._waiting: deque[Job] = deque()
        self._running: dict[Future[Reached], Job] = {}
        self._failures: list[Exception] = []
        self._stopping, self._bar_lock = threading.Event(), threading.Lock()

    def finish(self, jobs: list[Job]) -> list[Exception]:
        """Play these jobs to their end, and return the errors of those that failed."""
        if self._threads:
            _compile_kernels(jobs)
        self._waiting.extend(jobs)
        try:
            while self._waiting or self._running:
                for _ in range(min(self._workers.capacity() - len(self._running), len(self._waiting))):
                    self._submit(self._waiting.popleft())
                # With a time limit, because not every system interrupts an endless wait on Ctrl-C.
                self._collect(wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done)
                raise_if_interrupted()
        except KeyboardInterrupt:
            self._stopping.set()
            if self._threads:
                self._collect(wait(self._running, _LAST_CHECKPOINT_SECONDS).done)
            raise
        finally:
            self._stopping.set()
            for future in self._running:
                future.cancel()
        return self._failures

    def _submit(self, job: Job) -> None:
        cell = job.cell
        checkpoint = (self._folder.checkpoints / job.file_name).read_bytes() if job.done else None
        moved = len(checkpoint or b"")
        if not self._threads:
            moved += sum(value.nbytes for value in vars(cell.env).values() if isinstance(value, np.ndarray))
        seconds = self._seconds and max(self._seconds, moved / _BYTES_PER_SECOND)
        should_stop = partial(self._advance, job) if self._threads else None
        task = Slice(cell.policy, cell.env, cell.horizon, job.seed, seconds, checkpoint, should_stop)
        self._running[self._workers.executor.submit(play_slice, task)] = job

    def _advance(self, job: Job, done: int) -> bool:
        """Show a job's progress, and say whether the sweep is stopping."""
        with self._bar_lock:
            self._bar.update(done - job.done)
            job.done = done
        return self._stopping.is_set()

    def _collect(self, futures: set[Future[Reached]]) -> None:
        for future in futures:
            job = self._running.pop(future)
            error = future.exception() if not future.cancelled() else BrokenExecutor("a task was cancelled")
            if error is None:
                self._store(job, future.result())
            elif isinstance(error, BrokenExecutor):
                raise ConnectionError(
                    f"the workers are gone ({error}); run the study again to go on"
                ) from error
            elif isinstance(error, Exception):
                logger.error("the run (%s) failed: %s: %s", job, type(error).__name__, error)
                error.add_note(f"in the run ({job})")
                self._failures.append(error)
                self._advance(job, job.cell.horizon)
            else:
                raise error

    def _store(self, job: Job, reached: Reached) -> None:
        finished, checkpoint = reached.done == job.cell.horizon, self._folder.checkpoints / job.file_name
        with atomic_write(self._folder.runs / job.file_name if finished else checkpoint) as file:
            file.write(reached.file)
        self._advance(job, reached.done)
        if finished:
            job.result = self._folder.result(job.series, job.seed)
            checkpoint.unlink(missing_ok=True)
        else:
            self._waiting.appendleft(job)


def _compile_kernels(jobs: list[Job]) -> None:
    """Play a first block on this thread: Ctrl-C reaches it during a compilation, and no other thread."""
    for job in {(job.cell.policy.name, job.cell.env.name): job for job in jobs}.values():
        with suppress(Exception):  # The run itself will report it.
            play_slice(Slice(job.cell.policy, job.cell.env, job.cell.horizon, job.seed, seconds=0))
