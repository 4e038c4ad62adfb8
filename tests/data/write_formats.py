"""Writes the stored sample of each file format: `python -m tests.data.write_formats`.

The samples stand for users' files. Once a format version is released its folder stays as it is, so this
script writes only what is missing: the folder of a new version, or the learner of a new policy.
"""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import fastmnl as fm
from fastmnl._archive import FORMAT_VERSIONS
from fastmnl.policies.registry import POLICIES, policy_class

from ..studies.support import Inline

DATA = Path(__file__).parent
CURRENT = DATA / f"format-{max(FORMAT_VERSIONS.values())}"

BINARY = fm.SyntheticEnv(dim=2, n_outcomes=1, n_arms=4)
STUDY = {"policies": {"rs-mnl": {}}, "env": {"dim": 2, "n_outcomes": 2}, "horizon": 300, "seeds": 2}


def play(learner, start, stop):
    """Play these rounds, and return the arms chosen and the estimate."""
    rounds, chosen = BINARY.instance(1).rounds(stop - start, start), []
    for arms, outcomes in zip(rounds.arms, rounds.outcomes, strict=True):
        chosen.append(learner.select(arms))
        learner.update(arms[chosen[-1]], outcomes[chosen[-1]])
    return {"chosen": chosen, "theta": learner.theta.ravel().tolist(), "n_updates": learner.n_updates}


def totals(results):
    return {
        name: [[run.total_regret, run.total_reward, run.n_updates, *run.theta.flat] for run in runs]
        for name, runs in results.items()
    }


def write_learner(name, path):
    learner = policy_class(name)().start(BINARY.instance(1).problem, horizon=100, seed=1)
    play(learner, 0, 37)
    learner.save(path)
    path.with_suffix(".json").write_text(json.dumps(play(learner, 37, 100)) + "\n")


def write_results(folder):
    """A folder with a log, batches, a finished run of STUDY and a checkpoint of its other run."""
    study = {**STUDY, "policies": {"batched": fm.BMNLCB()}, "horizon": 40, "seeds": 1, "env": BINARY}
    fm.save_results(fm.compare(**study, record="all", delay=2), folder)
    with suppress(KeyboardInterrupt):
        fm.sweep(STUDY, folder, executor=Inline(limit=3), checkpoint_seconds=0)
    for lock in folder.glob(".*.lock"):
        lock.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        fm.sweep(STUDY, shutil.copytree(folder, scratch, dirs_exist_ok=True))
        folder.with_suffix(".json").write_text(json.dumps(totals(fm.load_results(scratch))) + "\n")


if __name__ == "__main__":
    (CURRENT / "learners").mkdir(parents=True, exist_ok=True)
    for name in POLICIES:
        if not (path := CURRENT / "learners" / f"{name}.npz").exists():
            write_learner(name, path)
    if not (CURRENT / "results").exists():
        write_results(CURRENT / "results")
