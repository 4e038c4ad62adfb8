"""Short uses of the public interface that between them reach every kernel. They name no kernel.

A new policy is taken up by itself. A new setting that selects other code needs a line in `_CHOICES`.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields
from functools import partial
from itertools import combinations, islice, product
from typing import Any

import numpy as np
import pandas as pd

import fastmnl as fm
from fastmnl import kernels

from ..policies.registry import POLICIES, policy_class

_SLOW_PRESETS = ("paper", "theory", "certified")
_PRESETS = ("auto", "practical", "planned", *_SLOW_PRESETS)
# Every setting that is a flag is also tried both ways.
_CHOICES: dict[str, list[Any]] = {
    "batch_ends": [[10, 40], "manual"],
    "buffer_size": [8],
    "design": ["distributional", "g-optimal", "uniform"],
    "epsilon": [0.1],
    "half_life": [20.0],
    "max_updates": [3],
    "refit": ["full", "half", "incremental", "buffered"],
    "switch_factor": [2.0],
    "update_every": [1, 16, "manual"],
}
_SHORT, _MEDIUM, _LONG = 60, 3000, 120_000
# Methods change at about 10 and 32 parameters.
_SMALL, _MIDDLING, _LARGE = 2, 12, 34


def _policies(name: str, most_changes: int) -> Iterator[Any]:
    """The policy under each preset, with up to so many other settings changed."""
    kind = policy_class(name)
    flags = {field.name: [True, False] for field in fields(kind) if "bool" in str(field.type)}
    known = {field.name for field in fields(kind)}
    changes = [(key, value) for key, values in (_CHOICES | flags).items() if key in known for value in values]
    for preset in [{"preset": preset} for preset in _PRESETS] if "preset" in known else [{}]:
        for count in range(most_changes + 1):
            for chosen in combinations(changes, count):
                if len(settings := dict(chosen)) == count:
                    with suppress(ValueError):  # These settings do not go together.
                        yield kind(**preset, **settings)


def _outcome_counts(policy: Any) -> Iterator[int]:
    for n_outcomes in (2, 1):
        with suppress(ValueError):  # Some policies are for one outcome only.
            policy.start(fm.Problem(_SMALL, [1.0] * n_outcomes, 1.0), _SHORT)
            yield n_outcomes


def _catalog(n_outcomes: int, item_dim: int = _SMALL, **options: Any) -> Any:
    uniform = partial(np.random.default_rng(0).uniform, -0.5, 0.5)
    theta, rewards = 4 * uniform((n_outcomes, 2 * item_dim)), [1.0, 0.4][:n_outcomes]
    return fm.CatalogEnv(uniform((3, 2)), uniform((20, item_dim)) / item_dim**0.5, theta, rewards, **options)


def _environments(n_outcomes: int) -> Iterator[Any]:
    synthetic: Any = partial(fm.SyntheticEnv, dim=_SMALL, n_outcomes=n_outcomes)
    truth = synthetic().instance()
    rounds, model = truth.rounds(_SHORT), (truth.theta, truth.problem.rewards)
    table = pd.DataFrame({"x": rounds.arms[:, 0, 0], "y": np.arange(_SHORT) % (n_outcomes + 1)})
    yield from (synthetic(arm_distribution=shape) for shape in ("cube", "sphere", "ball"))
    if "precision" in {field.name for field in fields(fm.SyntheticEnv)}:
        yield synthetic(precision="single")
    yield synthetic(fixed_arms=True)
    yield fm.PaperEnv(n_outcomes)
    yield from (fm.ArrayEnv(arms, *model) for arms in (rounds.arms, rounds.arms[0]))
    yield fm.CallableEnv(lambda t, rng: rounds.arms[t % _SHORT, : 2 + t % 3], *model)
    yield fm.CallableEnv(lambda t, rng, last: rounds.arms[0], *model, adaptive=True)
    yield from (_catalog(n_outcomes, n_arms=n_arms) for n_arms in (None, 5))
    for recorded in (False, True):
        yield fm.TableEnv(
            table, outcome="y", rewards=dict(enumerate(truth.payouts)), recorded_outcomes=recorded
        )


def _even_chances(t: int, arms: Any, theta: Any) -> Any:
    return np.full((*arms.shape[:2], len(theta) + 1), 1 / (len(theta) + 1))


def _use_learner(policy: Any, env: Any) -> None:
    instance = env.instance()
    learner, rounds = policy.start(instance.problem, _SHORT), instance.rounds(_SHORT)
    for arms, outcomes in zip(rounds.arms[:3], rounds.outcomes, strict=False):
        chosen = learner.select(arms)
        learner.update(arms[chosen], outcomes[chosen])
    learner.update(rounds.arms[:, 0], rounds.outcomes[:, 0])
    for each in (learner, copy.deepcopy(learner)):
        each.select_many(rounds.arms[:3])
        each.probabilities(rounds.arms[0])
    offered = rounds.arms[:1]
    for name, arguments in {"bounds": offered, "interval": offered, "refit": ()}.items():
        with suppress(ValueError):  # A learner may refuse what its settings do not allow.
            if hasattr(learner, name):
                getattr(learner, name)(*arguments)
    getattr(learner, "information", None)


def _use_settings(name: str) -> None:
    for policy in _policies(name, 2):
        for n_outcomes in _outcome_counts(policy):
            env = fm.SyntheticEnv(_SMALL, n_outcomes, 4)
            fm.simulate(policy, env, _SHORT, progress=False)
            _use_learner(policy, env)


def _use_sizes(name: str) -> None:
    for policy in _policies(name, 1):
        for n_outcomes, size in product(islice(_outcome_counts(policy), 1), (_MIDDLING, _LARGE)):
            env = fm.SyntheticEnv(size // n_outcomes, n_outcomes, 4)
            fm.simulate(policy, env, _SHORT, progress=False)
            _use_learner(policy, env)


def _use_runs(name: str) -> None:
    for policy in _policies(name, 0):
        for n_outcomes in _outcome_counts(policy):
            run = partial(fm.simulate, policy, progress=False)
            for env in _environments(n_outcomes):
                run(env, _SHORT)
                run(env, _SHORT, delay=2, record="all", track=["error", "coverage"])
            env = fm.SyntheticEnv(_SMALL, n_outcomes)
            fm.compare({name: policy}, env, _SHORT, 4, n_jobs=2, progress=False)


def _holding_still(name: str, most_changes: int) -> Iterator[tuple[Any, int]]:
    """Only policies that seldom update are given threads, and the stored scores of a finite set."""
    for policy in _policies(name, most_changes):
        for n_outcomes in islice(_outcome_counts(policy), 1):
            if fm.simulate(policy, fm.SyntheticEnv(_SMALL, n_outcomes), 200, progress=False).n_updates < 100:
                yield policy, n_outcomes


def _use_long_runs(name: str) -> None:
    run = partial(fm.simulate, progress=False)
    for policy, n_outcomes in _holding_still(name, 1):
        for n_arms in (None, 8):
            run(policy, _catalog(n_outcomes, n_arms=n_arms), _MEDIUM)
        run(policy, fm.SyntheticEnv(_SMALL, n_outcomes, 2), _MEDIUM, n_jobs=2)
    for policy, n_outcomes in _holding_still(name, 0):
        run(policy, fm.SyntheticEnv(_SMALL, n_outcomes, 4), _LONG, n_jobs=2)
        run(policy, _catalog(n_outcomes, _LARGE // 2 // n_outcomes + 1), _MEDIUM)
        if getattr(policy, "preset", None) not in _SLOW_PRESETS:
            run(policy, _catalog(n_outcomes), _LONG)
            run(policy, fm.SyntheticEnv(_LARGE // n_outcomes, n_outcomes, 16), _LONG, n_jobs=2)


def _use_environments() -> None:
    for n_outcomes in (2, 1):
        for plain in _environments(n_outcomes):
            for env in (plain, plain.with_changes({9: -1}), plain.with_outcomes(_even_chances)):
                log: Any = fm.simulate(fm.Uniform(), env, _SHORT, record="all", progress=False).log
                fm.evaluate(fm.Uniform().start(env.instance().problem), log)
                if not isinstance(plain, fm.CallableEnv):
                    env.instance().rounds(2)
                    _ = env.instance().kappa


def _use_tools() -> None:
    for dim, n_rows in ((_SMALL, 200), (_LARGE, 1000), (_SMALL, 300_000)):
        instance = fm.SyntheticEnv(dim, 2, 2).instance()
        rounds = instance.rounds(n_rows)
        arms, outcomes = rounds.arms[:, 0], rounds.outcomes[:, 0]
        for options in ({}, {"regularization": 1.0}, {"weights": np.arange(n_rows) % 3}):
            fit = fm.fit_mnl(arms, outcomes, **options)
            _ = fit.standard_errors, fit.probabilities(arms[:2])
        fm.g_optimal_design(arms[:50])
        fm.distributional_design(rounds.arms[:30], max_phases=2).probabilities(rounds.arms[0])
        model = kernels.confidence_model(instance.theta, instance.problem.rewards)
        kernels.add_information(model, arms[0])
        kernels.means_and_widths(model, arms[:2])


def _use_policy(name: str) -> None:
    for use in (_use_settings, _use_sizes, _use_runs, _use_long_runs):
        use(name)


# Policies with many settings have the most to compile, so they start first.
_NAMES = sorted(POLICIES, key=lambda name: -len(fields(policy_class(name))))
JOBS: list[Callable[[], None]] = [
    *(partial(_use_policy, name) for name in _NAMES),
    _use_environments,
    _use_tools,
]
