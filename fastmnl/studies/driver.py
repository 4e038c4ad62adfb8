"""Hands slices to the workers, and writes what comes back. Only this side touches the folder."""

import logging
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any

from ..execution.backends import Backend
from ..execution.parcels import Failure, Parcel
from ..execution.setup import Setup
from ..execution.workers import Workers
from ..io.archive import atomic_write
from .folder import Folder
from .plan import Job
from .slices import Reached, Slice, play_slice

logger = logging.getLogger("fastmnl.studies")

# A slice lasts a second for this many bytes that travel with it, so that moving them stays a small share.
_BYTES_PER_SECOND = 10e6


class Driver:
    def __init__(self, folder: Folder, workers: Workers, checkpoint_seconds: float, bar: Any) -> None:
        self._folder, self._workers, self._seconds, self._bar = folder, workers, checkpoint_seconds, bar
        self._waiting: deque[Job] = deque()
        self._packed: dict[Setup, Setup] = {}
        self._versions: list[dict[str, str]] = []
        self._bar_lock = threading.Lock()

    def finish(self, jobs: list[Job], backend: Backend) -> None:
        """Give each job a result or an error."""
        for job in jobs:
            self._compare_versions(job.versions)
        jobs = [job for job in jobs if job.result is None]
        if not jobs:
            return
        setups = list({job.cell.setup: None for job in jobs})
        self._packed = dict(zip(setups, self._workers.pack(setups), strict=True))
        if backend.kind != "dask":
            _load_kernels(jobs)
        # On our threads, runs in Python would only wait for each other, and hold up the compiled ones.
        alone = {setup for setup in setups if setup.in_python and backend.kind == "threads"}
        self._waiting += (job for job in jobs if job.cell.setup in alone)
        self._workers.work_through(self._waiting, self._slice, play_slice, self._collect, most=1)
        self._waiting += (job for job in jobs if job.cell.setup not in alone)
        self._workers.work_through(self._waiting, self._slice, play_slice, self._collect)

    def _slice(self, job: Job) -> Slice:
        setup = self._packed[job.cell.setup]
        checkpoint = (self._folder.checkpoints / job.file_name).read_bytes() if job.begun else None
        parcels = [part for part in (setup.policy, setup.env) if isinstance(part, Parcel)]
        moved = len(checkpoint or b"") + sum(len(parcel.data) for parcel in parcels if not parcel.delivered)
        seconds = self._seconds and max(self._seconds, moved / _BYTES_PER_SECOND)
        should_stop = partial(self._advance, job) if self._workers.threads else None
        return Slice(setup, job.seed, seconds, checkpoint, should_stop)

    def _advance(self, job: Job, done: int) -> bool:
        """Show a job's progress, and say whether the sweep is stopping."""
        with self._bar_lock:
            self._bar.update(done - job.done)
            job.done = done
        return self._workers.stopping.is_set()

    def _collect(self, job: Job, ending: Reached | Failure) -> None:
        if isinstance(ending, Failure):
            job.error = ending.error
            logger.error("the run (%s) failed: %s: %s", job, type(job.error).__name__, job.error)
            job.error.add_note(f"in the run ({job})")
            if job.begun:
                logger.error("to play it from the start, remove %s", self._folder.checkpoints / job.file_name)
            self._advance(job, job.cell.setup.horizon)
        elif ending.file:
            self._compare_versions(ending.versions)
            self._store(job, ending)

    def _store(self, job: Job, reached: Reached) -> None:
        finished, checkpoint = (
            reached.done == job.cell.setup.horizon,
            self._folder.checkpoints / job.file_name,
        )
        with atomic_write(self._folder.runs / job.file_name if finished else checkpoint) as file:
            file.write(reached.file)
        self._advance(job, reached.done)
        job.begun = True
        if finished:
            job.result = self._folder.result(job.series, job.seed)
            checkpoint.unlink(missing_ok=True)
        else:
            self._waiting.appendleft(job)

    def _compare_versions(self, found: dict[str, str]) -> None:
        """Warn once of each set of versions, stored or a worker's, that is not the first one seen."""
        if not found or found in self._versions:
            return
        self._versions.append(found)
        first = self._versions[0]
        if changes := [
            f"{name} {first[name]} and {new}" for name, new in found.items() if new != first.get(name, new)
        ]:
            logger.warning(
                "this study mixes %s; results may differ in the last bits, and then in the arms played",
                ", ".join(changes),
            )


def _load_kernels(jobs: list[Job]) -> None:
    """On this thread: Ctrl-C reaches it during a compilation, and no other thread."""
    kinds = {(job.series.name, job.series.settings["env"]["name"]): job for job in jobs}
    for job in kinds.values():
        if not job.cell.setup.in_python:
            with suppress(Exception):  # The run itself will report it.
                job.cell.setup.start(job.seed).warm_up()
