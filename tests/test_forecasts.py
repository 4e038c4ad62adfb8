"""Threads that choose ahead of the learner must not change a run."""

import itertools
import threading
from unittest import mock

import numpy as np
import pytest
from fastmnl.engine.curves import Curves
from fastmnl.engine.forecast import Forecaster

import fastmnl as fm

ENVIRONMENTS = [fm.SyntheticEnv(2, 1), fm.SyntheticEnv(3, 1).with_problem(arm_bound=3)]


@pytest.mark.parametrize("env", ENVIRONMENTS, ids=["fresh", "long arms"])
@pytest.mark.parametrize(
    "policy", [fm.RSMNL(), fm.BMNLCB(), fm.BMNLCB("theory", design_sets=9000), fm.Thompson(switch_factor=2)]
)
def test_forecasts_are_used_and_change_nothing(policy, env):
    alone = fm.simulate(policy, env, 700_000)
    with mock.patch.object(Forecaster, "forecast", autospec=True, side_effect=Forecaster.forecast) as spy:
        helped = fm.simulate(policy, env, 700_000, n_jobs=2)
    assert spy.call_count > 20
    for field in ("regret", "reward", "theta", "update_rounds", "batches"):
        np.testing.assert_array_equal(getattr(helped, field), getattr(alone, field))


@pytest.mark.parametrize("failing_call", [1, 2, 3, 8, 9])
def test_an_error_on_any_thread_ends_the_run_and_its_threads(failing_call):
    calls, add = itertools.count(1), Curves.add

    def add_or_fail(*arguments):
        if next(calls) == failing_call:
            raise ZeroDivisionError
        add(*arguments)

    with mock.patch.object(Curves, "add", add_or_fail), pytest.raises(ZeroDivisionError):
        fm.simulate(fm.RSMNL(), fm.SyntheticEnv(), 10**9, n_jobs=3)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("fastmnl-helper")]
