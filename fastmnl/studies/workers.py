"""Where slices are played: our own threads, a user's executor, or a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from .. import _checks
from .._extras import needs_extra

logger = logging.getLogger("fastmnl.studies")

# For an executor that does not tell its size: enough to fill a large cluster.
_UNKNOWN_WORKERS = 1024
_CONNECT_SECONDS = 30


class Workers(NamedTuple):
    executor: Executor
    # Slices are handed over only as workers come free, so that runs finish one after the other.
    capacity: Callable[[], int]


def runs_at_once(n_jobs: int, executor: Executor | None, scheduler: str | None) -> tuple[int, int]:
    """Check the choice of workers. Return how many runs may be under way, and how many on this machine."""
    count = _checks.jobs("n_jobs", n_jobs)
    if executor is not None and scheduler is not None:
        raise ValueError("give an executor or a scheduler, not both")
    if scheduler is not None and (not isinstance(scheduler, str) or not scheduler.strip()):
        raise TypeError(f"scheduler must be an address such as 'tcp://127.0.0.1:8786', not {scheduler!r}")
    if executor is None and scheduler is None:
        return count, count
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
            "for a Dask client, pass client.get_executor()"
        )
    size = getattr(executor, "_max_workers", _UNKNOWN_WORKERS)
    count = size if n_jobs == -1 else count
    return count, min(count, size) if isinstance(executor, ThreadPoolExecutor | ProcessPoolExecutor) else 1


@contextmanager
def open_workers(count: int, executor: Executor | None, scheduler: str | None) -> Iterator[Workers]:
    """A user's executor is left running."""
    if executor is not None:
        yield Workers(executor, lambda: count)
    elif scheduler is not None:
        with _dask_workers(count, scheduler) as workers:
            yield workers
    else:
        with ThreadPoolExecutor(count, "fastmnl-run") as pool:
            yield Workers(pool, lambda: count)


@contextmanager
def _dask_workers(most: int, address: str) -> Iterator[Workers]:
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}") from error

    def capacity() -> int:
        # Asked each time, since workers come and go. A second slice for each hides the round trip.
        try:
            return min(most, 2 * max(sum(client.nthreads().values()), 1))
        except (OSError, RuntimeError) as error:
            raise ConnectionError(f"lost the Dask scheduler at {address}; finished runs are kept") from error

    with client:
        if not client.nthreads():
            logger.warning("the scheduler at %s has no worker yet; waiting for one", address)
        yield Workers(client.get_executor(pure=False), capacity)
