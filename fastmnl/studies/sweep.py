"""Running a study into a results folder."""

import logging
import platform
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from ..analysis.comparison import Comparison
from ..analysis.labels import digest
from ..analysis.result import Result
from ..engine.runtime import computing
from ..execution.backends import check_backend, open_workers
from ..execution.driver import Driver
from ..execution.simulation import skips
from ..inputs import _checks
from ..io.archive import PathLike
from .folder import Folder
from .plan import Plan, StoredJob, census
from .store import FolderStore
from .study_file import read_study

logger = logging.getLogger("fastmnl.studies")


def sweep(
    study: PathLike | Mapping[str, Any],
    out: PathLike,
    *,
    n_jobs: int = -1,
    backend: str = "threads",
    executor: Executor | None = None,
    scheduler: str | None = None,
    checkpoint_seconds: float = 2.0,
    on_error: str = "raise",
    progress: bool | None = None,
) -> Comparison:
    """Run a grid of policies, environments, horizons, delays and seeds, and return its results.

    The same call again skips finished runs, and goes on with the others from their checkpoints. A run that
    fails stops no other.

    Parameters
    ----------
    study : the path of a TOML file, or a mapping with its keys: policies, env, horizon, seeds, delay, record
        and track. In a mapping, any policy or environment may stand for a table of settings.
    out : the results folder. Studies may share one.
    n_jobs : the most runs under way at once; -1 for one on each core, or on each of the given workers.
    backend : "threads", which play a policy written in Python one run at a time, or "processes".
    executor : any concurrent.futures.Executor, in place of the backend. Its workers need no shared disk.
    scheduler : the address of a Dask scheduler, in place of the backend.
    checkpoint_seconds : about the most work that a crash can cost a run. A large state stretches it.
    on_error : "raise" the errors of runs at the end, as an ExceptionGroup; or "skip" those runs, and keep the
        errors in the comparison's `failures`.
    progress : show a progress bar; by default on a terminal, for studies of over a second.
    """
    chosen, skip = check_backend(n_jobs, backend, executor, scheduler), skips(on_error)
    checkpoint_seconds = _checks.non_negative("checkpoint_seconds", checkpoint_seconds)
    _checks.optional(_checks.flag)("progress", progress)
    folder = Folder(out)
    with computing():
        plan = Plan(read_study(study))
        plan.memory(chosen.local)
        name = digest([platform.node(), str(folder.path.resolve())])
        with folder.sweeping(), open_workers(chosen, name) as workers:
            jobs = plan.jobs(folder, tidy=True)
            logger.info("%s", census(jobs))
            with folder.writing():
                folder.add(plan.series, folder.index())
            store = FolderStore(folder, checkpoint_seconds)
            for job in jobs:
                store.compare_versions(job.versions)
            Driver(chosen, workers, store).play(jobs, progress)
            with folder.writing():
                folder.summarise(folder.index(), {job.file_name: job.result for job in jobs if job.result})
    errors = [job.error for job in jobs if job.error is not None]
    if errors and not skip:
        raise ExceptionGroup(
            f"{len(errors):,} of {len(jobs):,} runs failed; the others are in {folder.path}", errors
        )
    return _comparison(plan, folder, {job.file_name: job for job in jobs})


def _comparison(plan: Plan, folder: Folder, jobs: Mapping[str, StoredJob]) -> Comparison:
    results: dict[str, list[Result]] = {}
    failures = {}
    for label, series in zip(plan.labels, plan.series, strict=True):
        for job in (jobs[series.file_name(seed)] for seed in series.seeds):
            if job.result:
                results.setdefault(label, []).append(job.result)
            elif job.error is not None:
                failures[label, job.seed] = job.error
    return Comparison(results, failures, folder.files(plan.labels, plan.series))
