"""Running one policy, or several over many seeds."""

from __future__ import annotations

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
    """Play one run of a policy in an environment, and return its `Result`.

    Parameters
    ----------
    policy : a built-in policy such as `RSMNL("auto")`, or your own: see docs/guide.md.
    env : the bandit, such as `SyntheticEnv()`.
    horizon : the number of rounds.
    seed : fixes the instance, the arms, the outcomes and the policy's own random draws.
    record : "summary" keeps the curves of regret and reward. "all" also keeps every round, in `result.log`.
    delay : an outcome reaches the learner after this many further rounds.
    track : what else to measure during the run, for `result.tracks`. Either a list of names from "error",
        "seconds", "coverage" and "width", or {name: function(learner, instance)}.
    n_jobs : the threads that share this run, or -1 for one on each core. It changes no result.
    progress : whether to show a progress bar. By default it shows on a terminal, after one second.

    Examples
    --------
    >>> result = fm.simulate(fm.RSMNL(), fm.SyntheticEnv(), horizon=1000, seed=3)
    >>> result.total_regret < result.total_uniform_regret
    True
    """
    n_jobs = _checks.jobs("n_jobs", n_jobs)
    with computing():
        return play_one(checked_setup(policy, env, horizon, record, delay, track), seed, n_jobs, progress)


def play_one(setup: Setup, seed: int, n_jobs: int, progress: bool | None) -> Result:
    with computing(users_code="code" in setup.settings), progress_bar(setup.horizon, progress) as bar:
        run = setup.start(seed, n_jobs)
        with closing(run.steps()) as steps:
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
    """Run each policy on each seed, in parallel, and return a `Comparison`.

    For one seed, all policies meet the same instance, arms and outcomes. The choice of workers changes no
    result. For work that should survive a crash, use `sweep`.

    Parameters
    ----------
    policies : a policy for each name. The names appear in tables and figures.
    env, horizon, record, delay, track, progress : as in `simulate`.
    seeds : a list of seeds, or a number n for the seeds 0 to n - 1.
    n_jobs : the most runs under way at once; -1 for one on each core, or on each of the executor's workers.
    backend : "threads" or "processes". Choose processes for a policy or environment written in Python,
        which threads cannot run in parallel.
    executor : any concurrent.futures.Executor, in place of the backend.
    on_error : "raise" stops at the first run that fails, and names its policy and seed. "skip" leaves that
        run out, and keeps its error in the comparison's `failures`.

    Examples
    --------
    >>> study = fm.compare({"rs": fm.RSMNL(), "uniform": fm.Uniform()}, fm.SyntheticEnv(), 1000, seeds=4)
    >>> study.difference("rs", "uniform").high < 0
    True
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
    working, kept = map(max, zip(*(setup.memory for setup in setups.values()), strict=True))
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
