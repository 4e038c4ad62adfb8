"""Real processes that are killed or interrupted, and a real Dask cluster on the loopback interface."""

import json
import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest

import fastmnl as fm
from fastmnl.cli.main import main

from . import own_code
from .support import ENVIRON, Inline, assert_same_results, contents, start_sweep, wait_until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

# FASTMNL_KILLS=20 gives the long version.
KILLS = int(os.environ.get("FASTMNL_KILLS", "3"))
STUDY = """
horizon = 1e5
seeds = {seeds}
[policies.rs-mnl]
frozen = [true, false]
refit = ["incremental", "full"]
"""


USERS_STUDY = """
horizon = 2e4
seeds = 2
delay = 3
policies.mine = {name = "mine:Explorer", saves = [true, false]}
env.name = "mine:shop"
"""


@pytest.fixture
def users_study(tmp_path, monkeypatch):
    """A study beside a module that no worker can import."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "home").mkdir()
    shutil.copy(own_code.__file__, tmp_path / "home/mine.py")
    (tmp_path / "home/study.toml").write_text(USERS_STUDY)
    yield tmp_path / "home/study.toml"
    sys.modules.pop("mine", None)


def files_of(out):
    return {
        (entry.name, entry.inode()) for name in ("runs", "checkpoints") for entry in os.scandir(out / name)
    }


def test_a_sweep_that_is_killed_again_and_again_ends_like_an_unbroken_one(tmp_path):
    study, out, moments = tmp_path / "study.toml", tmp_path / "out", random.Random(0)
    study.write_text(STUDY.format(seeds=KILLS))
    expected = fm.sweep(study, tmp_path / "unbroken")
    # Moments are drawn in work done, not in seconds, so that a fast machine cannot finish first.
    for name in "runs", "checkpoints":
        (out / name).mkdir(parents=True)
    for _ in range(KILLS):
        finished = contents(out / "runs")
        with start_sweep(study, out, "--jobs", "2", "--checkpoint-seconds", "0.01") as process:
            try:
                for _ in range(moments.randint(2, 12)):
                    seen = files_of(out)
                    wait_until(lambda seen=seen: files_of(out) != seen or process.poll() is not None)
                time.sleep(moments.uniform(0, 0.01))
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
        assert finished.items() <= contents(out / "runs").items()
    assert contents(out / "checkpoints")
    assert_same_results(fm.sweep(study, out), expected)
    assert_same_results(fm.load_results(out), expected)
    assert not list(out.rglob("*.partial")) + list(out.rglob("*.damaged"))


def test_a_killed_sweep_of_a_users_policy_and_environment_ends_like_an_unbroken_one(users_study, tmp_path):
    out = tmp_path / "out"
    with start_sweep(users_study, out, "--checkpoint-seconds", "0") as process:
        try:
            wait_until(lambda: contents(out / "checkpoints") or process.poll() is not None)
        finally:
            process.kill()
    executor = Inline()
    resumed = fm.sweep(users_study, out, executor=executor)
    assert executor.tasks[0].checkpoint is not None
    assert_same_results(resumed, fm.sweep(users_study, tmp_path / "unbroken"))


def test_ctrl_c_ends_an_endless_task_with_a_checkpoint_and_frees_the_folder(tmp_path):
    study, out = tmp_path / "study.toml", tmp_path / "out"
    study.write_text("horizon = [1e12, 1e5]\nseeds = 1\npolicies.rs-mnl = {}")
    other = {"policies": {"uniform": {}}, "horizon": 10}
    with start_sweep(study, out, "--jobs", "2", "--checkpoint-seconds", "1e6") as process:
        try:
            wait_until(lambda: contents(out / "runs"))
            with pytest.raises(OSError, match="another sweep"):
                fm.sweep(other, out)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, errors.splitlines()[-1]) == (130, "fastmnl: interrupted")
    assert len(contents(out / "checkpoints")) == 1
    assert len(fm.sweep(other, out)["uniform"]) == 10


def test_worker_processes_end_with_a_killed_sweep(tmp_path):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    study, out = tmp_path / "study.toml", tmp_path / "out"
    study.write_text("horizon = [1e12, 10]\nseeds = 1\npolicies.uniform = {}")
    flags = "--backend", "processes", "--jobs", "2", "--checkpoint-seconds", "1e6"
    with start_sweep(study, out, *flags) as process:
        children = []
        try:
            wait_until(lambda: contents(out / "runs"))
            children = psutil.Process(process.pid).children()
            process.kill()
            assert len(children) >= 2
            wait_until(lambda: not any(map(is_alive, children)))
        finally:
            for each in (process, *filter(is_alive, children)):
                each.kill()


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler, and its two workers and itself by name. No nanny restarts them."""
    pytest.importorskip("distributed")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(name, *arguments):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path / name, env=ENVIRON))
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        flags = address, "--no-nanny", "--nthreads", "1", "--local-directory", "."
        workers = {name: start(name, "worker", *flags, "--name", name) for name in ("first", "second")}
        yield address, {**workers, "scheduler": scheduler}


def test_dask_gives_the_local_results_though_a_worker_is_killed(cluster, tmp_path):
    from distributed import Client

    (address, workers), study, out = cluster, tmp_path / "study.toml", tmp_path / "out"
    study.write_text(STUDY.format(seeds=2))
    expected = fm.sweep(study, tmp_path / "local")
    with ThreadPoolExecutor(1) as background, Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=240)
        # Dask then gives up on a task at its first loss, as it otherwise does at the fourth.
        client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
        sweeping = background.submit(fm.sweep, study, out, scheduler=address, checkpoint_seconds=0.02)
        wait_until(lambda: sweeping.done() or (contents(out / "runs") and all(client.processing().values())))
        workers["first"].kill()
        assert len(contents(out / "runs")) < 8
        assert_same_results(sweeping.result(), expected)
        assert len(client.nthreads()) == 1


def test_dask_from_a_users_code_to_the_end_of_its_scheduler(
    cluster, users_study, tmp_path, capsys, monkeypatch
):
    """One test, since a cluster takes seconds to start."""
    from distributed import Client

    address, processes = cluster
    processes["second"].kill()
    users_study.write_text(USERS_STUDY.replace("2e4", "1000"))
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=240)
        found = fm.sweep(users_study, tmp_path / "dask", scheduler=address, checkpoint_seconds=0)
        assert_same_results(found, fm.sweep(users_study, tmp_path / "local"))

        sizes, submit = [], client.submit
        monkeypatch.setattr(
            client,
            "submit",
            lambda *task, **how: sizes.append(len(pickle.dumps(task))) or submit(*task, **how),
        )
        large = fm.ArrayEnv(np.random.default_rng(0).uniform(-0.5, 0.5, (10_000, 8, 2)), [[1.0, -1.0]], [1.0])
        study = {"policies": {"uniform": fm.Uniform()}, "env": large, "horizon": 50, "seeds": 3}
        assert_same_results(fm.compare(**study, executor=client.get_executor()), fm.compare(**study))
        assert len(sizes) > 1 and max(sizes) < 5000

        with (
            monkeypatch.context() as patch,
            pytest.raises(ValueError, match=r"worker at tcp.* has fastmnl 1.*has 9"),
        ):
            patch.setattr(fm, "__version__", "9")
            fm.sweep(study, tmp_path / "refused", scheduler=address)

    users_study.write_text(USERS_STUDY.replace("2e4", "1e9").replace("[true, false]", "true"))
    with ThreadPoolExecutor(1) as background:
        flags = "--out", str(tmp_path / "out"), "--scheduler", address, "--checkpoint-seconds", "0"
        status = background.submit(main, ["sweep", str(users_study), *flags])
        wait_until(lambda: status.done() or contents(tmp_path / "out/checkpoints"))
        capsys.readouterr()
        processes["scheduler"].kill()
        assert status.result() == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "lost the Dask scheduler" in line and "repeat the command" in line
