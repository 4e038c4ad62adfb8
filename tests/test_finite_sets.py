"""Rounds played from row numbers and stored scores are those of the plain path."""

import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import fastmnl as fm
from fastmnl.engine import shortcut, shortlisting
from fastmnl.environments import base
from fastmnl.execution.run import Run
from fastmnl.io.archive import read_archive, write_archive
from fastmnl.kernels.model.widths import Estimate
from fastmnl.kernels.vector.layout import square_matrix, unpadded
from fastmnl.policies import catalog_bounds
from fastmnl.policies.registry import POLICIES, policy_class

from .cases import assert_same_result
from .oracles import model
from .strategies import rngs
from .test_catalog_env import ITEMS, REWARDS, THETA, USERS
from .test_table_env import anes

TWICE = np.vstack([ITEMS[:9], ITEMS[:9]])
ENVIRONMENTS = {
    "fixed": fm.SyntheticEnv(5, n_arms=33, fixed_arms=True),
    "ties": fm.CatalogEnv(USERS, TWICE, THETA, REWARDS),
    "table": anes(recorded_outcomes=True).with_changes({1500: -1}),
    "drawn": fm.CatalogEnv(3 * USERS, ITEMS, THETA / 3, REWARDS, 17, range(7)),
    "many users": fm.CatalogEnv(ITEMS, USERS[:3], THETA, REWARDS).with_problem(arm_bound=1.5),
    "one arm": fm.ArrayEnv(ITEMS[:1], THETA[:, :3], REWARDS),
}
each_env = pytest.mark.parametrize("env", ENVIRONMENTS.values(), ids=ENVIRONMENTS)
HORIZON = 3000


@pytest.fixture
def shortcuts(monkeypatch):
    """Takes the shortcut wherever it is possible, and counts its rounds."""
    rounds, play = [], shortcut.Shortcut.play

    def counted(*arguments):
        plays = play(*arguments)
        rounds.append(len(plays.chosen))
        return plays

    monkeypatch.setattr(shortcut.Shortcut, "play", counted)
    monkeypatch.setattr(shortcut, "_repaying_rounds", lambda *_: 5)
    monkeypatch.setattr(base, "_MOST_BLOCK_ROUNDS", 100)
    monkeypatch.setattr(shortlisting, "_MOST_OPEN_SHARE", 1.0)
    return rounds


def both_ways(monkeypatch, policy, env, **settings):
    fast = fm.simulate(policy, env, HORIZON, 1, **settings)
    with monkeypatch.context() as patch:
        patch.setattr(shortcut, "MOST_BYTES", 0)
        plain = fm.simulate(policy, env, HORIZON, 1, **settings)
    assert_same_result(fast, plain)
    assert fast.batches == plain.batches
    return fast, plain


@each_env
@pytest.mark.parametrize(
    ("policy", "settings"),
    [
        (fm.RSMNL(), {"n_jobs": 2}),
        (fm.RSMNL(epsilon=0.1, second_order=True), {"record": "all", "delay": 70}),
        (fm.RSMNL("certified"), {"record": "all"}),
        (fm.BMNLCB(design_sets=20), {"record": "all", "delay": 30}),
        (fm.BMNLCB("auto", design_sets=20, nested=False), {}),
        (fm.BMNLCB("certified", design="uniform"), {}),
        (fm.BMNLCB(refit="half", design_sets=20), {}),
        (fm.Uniform(), {"record": "all"}),
        (fm.LinUCB(), {"record": "all"}),
        (fm.FALCON(), {"record": "all", "delay": 5}),
        (fm.RSMNL(radius=0, update_every=400), {"track": ["width"]}),
    ],
)
def test_the_shortcut_plays_as_the_plain_path(env, policy, settings, shortcuts, monkeypatch):
    fast, plain = both_ways(monkeypatch, policy, env, **settings)
    assert HORIZON / 3 < sum(shortcuts) <= HORIZON
    for name in ("chosen", "outcomes", "regret", "probabilities") if fast.log else ():
        assert_array_equal(getattr(fast.log, name), getattr(plain.log, name))
    if "track" in settings:
        assert fast.tracks.equals(plain.tracks)


@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_that_plays_rows_may(name, shortcuts, monkeypatch):
    policy, env = policy_class(name)(), fm.CatalogEnv(USERS, ITEMS, THETA[:1], [1.0], 6)
    if Run(policy, env, HORIZON, 0)._game._shortcut:
        both_ways(monkeypatch, policy, env)
        assert shortcuts


def test_a_full_list_of_open_rounds_ends_a_stretch(shortcuts, monkeypatch):
    monkeypatch.setattr(shortlisting, "BLOCK_NUMBERS", 300)
    both_ways(monkeypatch, fm.RSMNL(), ENVIRONMENTS["ties"])
    assert max(shortcuts) < 25


@pytest.mark.parametrize("copies", [5, 6])
def test_long_shortlists_give_way_to_whole_sets(copies, shortcuts, monkeypatch):
    monkeypatch.setattr(shortlisting, "_MOST_OPEN_SHARE", 0.5)
    monkeypatch.setattr(shortcut, "MOST_ROUNDS", 100)
    # Without an update the longest arms tie.
    arms = np.outer(np.where(np.arange(10) < copies, 1.0, 0.5), ITEMS[0])
    both_ways(monkeypatch, fm.RSMNL(update_every="manual"), fm.ArrayEnv(arms, THETA[:, :3], REWARDS))
    assert sum(shortcuts) == (HORIZON if copies == 5 else 100)


@pytest.mark.parametrize("spare", [0, -1])
def test_stored_scores_stay_within_their_limit(spare, shortcuts, monkeypatch):
    rng = np.random.default_rng(0)
    env = fm.CatalogEnv(model.unit_arms(rng, 2000, 2), model.unit_arms(rng, 200, 3), THETA, REWARDS, 5)
    limit, policy = 48 * 2000 * 200 + spare, fm.RSMNL(update_every=400)
    monkeypatch.setattr(shortcut, "MOST_BYTES", limit)
    both_ways(monkeypatch, policy, env)
    assert bool(shortcuts) == (spare == 0)
    tracemalloc.start()
    fm.simulate(policy, env, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (limit if shortcuts else 0) + 4_000_000


def test_a_long_run_takes_the_shortcut_by_itself():
    env = fm.SyntheticEnv(n_arms=1000, fixed_arms=True)
    assert max(Run(fm.RSMNL(), env, 100_000, 0).steps()) > 10 * env.instance()._block_rounds


@each_env
def test_a_log_of_row_numbers_survives_a_checkpoint_and_shows_plain_arrays(env, shortcuts):
    stopped, resumed = (Run(fm.RSMNL(epsilon=0.05), env, HORIZON, 2, "all", 9) for _ in range(2))
    next(None for _ in stopped.steps() if stopped.done > 1000)
    write_archive(file := io.BytesIO(), "checkpoint", {}, stopped.state())
    resumed.restore(read_archive(io.BytesIO(file.getvalue()), "memory", "checkpoint"))
    for run in (stopped, resumed):
        list(run.steps())
    assert_same_result(resumed.result(), stopped.result())
    log, rounds = resumed.result().log, env.instance(2).rounds(HORIZON)
    assert "arms" not in vars(log)
    assert_array_equal(log.arms, rounds.arms)
    assert_array_equal(log.outcomes, rounds.outcomes[np.arange(HORIZON), log.chosen])
    assert_array_equal(log.probabilities, stopped.result().log.probabilities)


@pytest.mark.parametrize("swapped", [False, True])
@given(rng=rngs)
def test_scores_through_smaller_models_are_those_of_the_whole(swapped, rng):
    n_outcomes, *widths = rng.integers(1, 4, 3).tolist()
    users, items = (model.unit_arms(rng, rng.integers(1, 20), width) for width in widths)
    theta, rewards = rng.standard_normal((n_outcomes, widths[0] * widths[1])), rng.standard_normal(n_outcomes)
    factor = np.tril(rng.standard_normal((theta.size, theta.size))) / 4 + np.eye(theta.size)
    unpadded(root := square_matrix(theta.size))[:] = factor
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalog_bounds, "holds_items", lambda *_: swapped)
        patch.setattr(catalog_bounds, "_PIECE_NUMBERS", 200)
        means, found, slack = catalog_bounds.catalog_scores(
            Estimate(theta, root, rewards, 1.0, 0.5), users, items
        )
    arms, information = np.kron(users, items), np.linalg.inv(factor.T @ factor)
    expected = model.first(theta, information, arms, rewards) + 0.5 * model.second(information, arms)
    assert_allclose(means, model.means(theta, arms, rewards), rtol=0, atol=slack / 1000)
    assert_allclose(found, expected, rtol=0, atol=slack / 10)
