"""Plays the runs of a comparison, each from start to end."""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from ..analysis.result import Result
from ..support.interrupts import raise_if_interrupted
from .backends import Backend, open_workers
from .parcels import Failure
from .setup import Setup

_POLL_SECONDS = 0.1
# A task holds seeds for about this many rounds, which take far longer than its way to a worker and back.
_TASK_ROUNDS, _PYTHON_TASK_ROUNDS = 100_000, 10_000
_TASKS_PER_WORKER = 4


class Seeds(NamedTuple):
    setup: Setup
    seeds: Sequence[int]
    # For threads only: hears the rounds in each block, and says whether to give up.
    should_stop: Callable[[int], bool] | None


def _play(setup: Setup, seed: int, should_stop: Callable[[int], bool] | None, warm: bool) -> Any:
    """A result, a Failure, or None for a run that was given up."""
    try:
        run = setup.start(seed)
        if not warm:
            run.warm_up()
        with closing(run.steps()) as steps:
            for count in steps:
                if should_stop and should_stop(count):
                    return None
        return run.result(setup.settings)
    except Exception as error:
        return Failure(error)


def play_seeds(task: Seeds) -> list[Any]:
    endings: list[Any] = []
    for seed in task.seeds:
        endings.append(_play(task.setup, seed, task.should_stop, any(isinstance(e, Result) for e in endings)))
    return endings


class ManyRuns:
    """Fills `results` and `failures`, both by (name, seed). Without `skip`, the first failure is raised."""

    def __init__(self, setups: Mapping[str, Setup], seeds: list[int], skip: bool, bar: Any) -> None:
        self._setups, self._seeds, self._skip, self._bar = setups, seeds, skip, bar
        self.results: dict[tuple[str, int], Result] = {}
        self.failures: dict[tuple[str, int], Exception] = {}
        self._warm: set[str] = set()
        self._stopping = threading.Event()

    def play(self, backend: Backend) -> None:
        in_python = [name for name, setup in self._setups.items() if setup.in_python]
        compiled = [name for name in self._setups if name not in in_python]
        for name in compiled:
            self._prepare(name, backend.kind != "dask")
        if backend.kind == "threads":
            # Apart, since a thread that waits for the interpreter would be charged for it.
            self._on_threads(in_python, 1)
            self._on_threads(compiled, backend.most)
        else:
            self._on_workers(backend)

    def _prepare(self, name: str, warm_up: bool) -> None:
        """A refusal should come before any run, and a compilation on the thread that hears Ctrl-C."""
        try:
            run = self._setups[name].start(self._seeds[0])
            if warm_up:
                run.warm_up()
                self._warm.add(name)
        except Exception as error:
            if not self._skip:
                self._end(name, self._seeds[0], Failure(error))

    def _end(self, name: str, seed: int, ending: Result | Failure | None) -> None:
        if isinstance(ending, Failure):
            ending.error.add_note(f"in the run of policy {name!r} with seed {seed}")
            if not self._skip:
                raise ending.error
            self.failures[name, seed] = ending.error
        elif ending is not None:
            self.results[name, seed] = ending
            self._warm.add(name)

    def _advance(self, count: int) -> bool:
        raise_if_interrupted()
        self._bar.update(count)
        return self._stopping.is_set()

    def _on_threads(self, names: list[str], count: int) -> None:
        """Each thread takes the next run itself: a short run has no time for futures."""
        waiting = [(name, seed) for name in names for seed in self._seeds]
        turns, errors = iter(waiting), list[BaseException]()

        def work() -> None:
            try:
                for name, seed in turns:
                    self._end(name, seed, _play(self._setups[name], seed, self._advance, name in self._warm))
                    if self._stopping.is_set():
                        break
            except BaseException as error:
                errors.append(error)
                self._stopping.set()

        # Beside other threads this one only waits: Ctrl-C could leave it holding a lock that they need.
        threads = [threading.Thread(target=work, name="fastmnl-run") for _ in waiting[:count]]
        if len(threads) > 1:
            self._wait_for(threads)
        else:
            work()
        if errors:
            raise errors[0]

    def _wait_for(self, threads: list[threading.Thread]) -> None:
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    thread.join(_POLL_SECONDS)
                    raise_if_interrupted()
        except BaseException:
            self._stopping.set()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
            raise

    def _on_workers(self, backend: Backend) -> None:
        shares = max(len(self._setups) * len(self._seeds) // (_TASKS_PER_WORKER * backend.most), 1)
        waiting: deque[tuple[str, list[int]]] = deque()
        for name, setup in self._setups.items():
            rounds = _PYTHON_TASK_ROUNDS if setup.in_python else _TASK_ROUNDS
            size = min(max(rounds // setup.horizon, 1), shares)
            waiting += ((name, self._seeds[at : at + size]) for at in range(0, len(self._seeds), size))

        def collect(job: tuple[str, list[int]], endings: Any) -> None:
            name, seeds = job
            for at, seed in enumerate(seeds):
                self._end(name, seed, endings if isinstance(endings, Failure) else endings[at])
            if not workers.threads:
                self._bar.update(len(seeds) * self._setups[name].horizon)

        with open_workers(backend) as workers:
            self._stopping = workers.stopping
            packed = dict(zip(self._setups, workers.pack(self._setups.values()), strict=True))
            should_stop = self._advance if workers.threads else None
            workers.work_through(
                waiting, lambda job: Seeds(packed[job[0]], job[1], should_stop), play_seeds, collect
            )
