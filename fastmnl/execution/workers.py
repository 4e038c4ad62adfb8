"""Handing runs to the workers of an executor, and collecting their results."""

import dataclasses
import logging
import os
import platform
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from functools import partial
from importlib import import_module
from threading import Event
from typing import Any

from ..engine.runtime import computing
from ..support.interrupts import raise_if_interrupted
from .parcels import Failure, Parcel
from .setup import Setup

_POLL_SECONDS = 0.2
_LAST_WORDS_SECONDS = 1.0
_TRIES_AFTER_LOSS = 3
_PARTS = {"policy": "the policy", "env": "the environment", "track": "a track"}


class Workers:
    """Hands tasks to an executor as its workers come free, so that runs finish one after the other."""

    def __init__(self, executor: Executor, most: int) -> None:
        self._executor, self._most = executor, most
        self.threads = isinstance(executor, ThreadPoolExecutor)
        self.stopping = Event()
        self._parcels: dict[int, Parcel] = {}

    def pack(self, setups: Iterable[Setup]) -> list[Setup]:
        """The setups as tasks carry them. Those that share an environment share its parcel."""
        return [
            setup
            if self.threads
            else dataclasses.replace(setup, **{part: self._parcel(setup, part) for part in _PARTS})
            for setup in setups
        ]

    def _parcel(self, setup: Setup, part: str) -> Any:
        value = getattr(setup, part)
        return self._parcels.setdefault(id(value), Parcel(_PARTS[part], value))

    def _capacity(self) -> int:
        return self._most

    def _is_loss(self, error: BaseException) -> bool:
        """Whether a task failed because its worker went away, while others may be left."""
        return False

    def work_through(
        self,
        waiting: deque[Any],
        task_for: Callable[[Any], Any],
        function: Callable[[Any], Any],
        collect: Callable[[Any, Any], None],
        most: int = sys.maxsize,
    ) -> None:
        """For each job, `collect` what `function(task_for(job))` returns, or its Failure. It may add jobs."""
        running: dict[Future[Any], Any] = {}
        losses: Counter[int] = Counter()

        def gather(seconds: float, until: str) -> None:
            for future in wait(running, seconds, until).done:
                job = running.pop(future)
                error = BrokenExecutor("a task was cancelled") if future.cancelled() else future.exception()
                if error is None:
                    del losses[id(job)]
                    collect(job, future.result())
                elif self.stopping.is_set():
                    continue
                elif not isinstance(error, Exception) or not self._is_loss(error):
                    raise error
                elif losses[id(job)] < _TRIES_AFTER_LOSS:
                    losses[id(job)] += 1
                    waiting.appendleft(job)
                else:
                    collect(job, Failure(error))

        attempt = partial(_attempt, function, installed_version(), _this_process())
        try:
            while waiting or running:
                for _ in range(min(min(self._capacity(), most) - len(running), len(waiting))):
                    job = waiting.popleft()
                    running[self._executor.submit(attempt, task_for(job))] = job
                # With a time limit, because not every system interrupts an endless wait on Ctrl-C.
                gather(_POLL_SECONDS, FIRST_COMPLETED)
                raise_if_interrupted()
        except BaseException as error:
            self.stopping.set()
            if self.threads and isinstance(error, KeyboardInterrupt):
                gather(_LAST_WORDS_SECONDS, "ALL_COMPLETED")
            if isinstance(error, BrokenExecutor):
                raise ConnectionError(
                    f"the workers are gone ({error}); run the study again to go on"
                ) from error
            raise
        finally:
            self._abandon(running)

    def _abandon(self, futures: Iterable[Future[Any]]) -> None:
        for future in futures:
            future.cancel()


def installed_version() -> str:
    return str(import_module("fastmnl").__version__)


def other_version(worker: str, found: str, wanted: str) -> ValueError:
    return ValueError(
        f"{worker} has fastmnl {found}, but this process has {wanted}; install one version on all"
    )


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def _is_no_advice(record: logging.LogRecord) -> bool:
    """Advice on a policy's settings was given by the caller, who started it first."""
    return not record.funcName.startswith("advise")


def _attempt(function: Callable[[Any], Any], version: str, caller: tuple[str, int], task: Any) -> Any:
    """A run's own error is returned. One that is raised ends the study."""
    if installed_version() != version:
        raise other_version("a worker", installed_version(), version)
    if caller != _this_process():
        logging.getLogger("fastmnl").addFilter(_is_no_advice)
    try:
        with computing():
            return function(task)
    except Exception as error:
        return Failure(error)


class SealingWorkers(Workers):
    """Workers that are known to be in other processes, so what cannot travel is refused before any run."""

    def pack(self, setups: Iterable[Setup]) -> list[Setup]:
        packed = super().pack(setups)
        for parcel in self._parcels.values():
            parcel.seal()
        return packed
