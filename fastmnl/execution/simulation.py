"""Running one policy, or several over many seeds."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

from ..analysis.comparison import Comparison
from ..analysis.result import Result
from ..engine.runtime import computing, progress_bar
from ..environments.base import Environment
from ..inputs import _checks, _limits
from ..support.interrupts import raise_if_interrupted
from .backends import Backend, check_backend, open_workers
from .driver import Driver, Job
from .setup import Setup, check_seeds, checked_setup

logger = logging.getLogger("fastmnl")


def simulate(
    policy: Any,
    env: Environment,
    horizon: int,
    seed: int = 0,
    *,
    record: str = "summary",
    delay: int = 0,
    track: Any = None,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> Result:
    """Play `horizon` rounds of a policy in an environment.

    Parameters
    ----------
    policy : a built-in policy, or any object of your own: see docs/plugging-in.md.
    seed : fixes the instance, the arms, the outcomes and the policy's own draws.
    record : "all" also keeps every round, in `result.log`.
    delay : an outcome reaches the learner after this many further rounds.
    track : what to measure along the way, for `result.tracks`: a list from "error", "seconds", "coverage"
        and "width", or {name: function(learner, instance)}.
    n_jobs : threads for one run of a built-in policy, or -1 for all cores. It changes no result.
    progress : show a progress bar; by default on a terminal, for runs of over a second.
    """
    n_jobs = _checks.jobs("n_jobs", n_jobs)
    with computing():
        return play_one(checked_setup(policy, env, horizon, record, delay, track), seed, n_jobs, progress)


def play_one(setup: Setup, seed: int, n_jobs: int, progress: bool | None) -> Result:
    with computing(users_code="code" in setup.settings), progress_bar(setup.horizon, progress) as bar:
        run = setup.start(seed)
        run.warm_up()
        with closing(run.steps(n_jobs)) as steps:
            for count in steps:
                raise_if_interrupted()
                bar.update(count)
    return run.result(setup.settings)


def compare(
    policies: Mapping[str, Any],
    env: Environment,
    horizon: int,
    seeds: int | Iterable[int] = 10,
    *,
    record: str = "summary",
    delay: int = 0,
    track: Any = None,
    n_jobs: int = -1,
    backend: str = "threads",
    executor: Executor | None = None,
    on_error: str = "raise",
    progress: bool | None = None,
) -> Comparison:
    """Run each named policy on each seed. For a seed, all meet the same rounds.

    Parameters
    ----------
    seeds : a list, or a number n for 0..n-1.
    n_jobs : the most runs under way at once; -1 for one on each core, or on each of the executor's workers.
    backend : "threads", which play a policy written in Python one run at a time, or "processes".
    executor : any concurrent.futures.Executor, in place of the backend.
    on_error : "raise" a run's error, with a note of its policy and seed; or "skip" that run, and keep the
        error in the comparison's `failures`.

    The other arguments are those of `simulate`.
    """
    if not isinstance(policies, Mapping) or not all(isinstance(name, str) for name in policies):
        raise TypeError('policies must map names to policies, as in {"rs": RSMNL()}')
    seeds, workers, skip = check_seeds(seeds), check_backend(n_jobs, backend, executor), skips(on_error)
    with computing():
        digests: dict[Any, str] = {}
        setups = {
            name: checked_setup(policy, env, horizon, record, delay, track, digests)
            for name, policy in policies.items()
        }
        return play_all(setups, seeds, workers, skip, progress)


def skips(on_error: str) -> bool:
    return bool(_checks.one_of("raise", "skip")("on_error", on_error) == "skip")


def play_all(
    setups: Mapping[str, Setup], seeds: list[int], backend: Backend, skip: bool, progress: bool | None
) -> Comparison:
    """Play each setup on each seed, and keep the results in memory."""
    n_runs = _checks.whole(
        "the number of runs (policies times seeds)", len(setups) * len(seeds), 1, _limits.MAX_RUNS
    )
    working, kept = map(max, zip(*(setup.memory() for setup in setups.values()), strict=True))
    _limits.check_memory(
        min(backend.local, n_runs) * working + n_runs * kept,
        "this comparison",
        "use fewer jobs, seeds or rounds",
    )
    jobs = [Job(name, setup, seed) for name, setup in setups.items() for seed in seeds]
    backend = backend._replace(most=min(backend.most, n_runs))
    with open_workers(backend) as workers:
        Driver(backend, workers, stop_on_error=not skip).play(jobs, progress)
    results: dict[str, list[Result]] = defaultdict(list)
    failures = {}
    for job in jobs:
        if job.result:
            results[job.label].append(job.result)
        elif (error := job.error) is not None:
            failures[job.label, job.seed] = error
            logger.warning(
                "skipped the run of %r with seed %d: %s: %s", job.label, job.seed, type(error).__name__, error
            )
    return Comparison(results, failures)
