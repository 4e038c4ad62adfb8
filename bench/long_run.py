"""A billion rounds on two cores: time, memory, the estimate's error, and the rounding of the regret's sum."""

import math
from typing import Any

import numpy as np

import fastmnl as fm
from fastmnl.environments.base import Block
from fastmnl.experiments.recorder import Curves, recorded_rounds

from .measure import SEED, USUAL, in_fresh_process, show


def summing_error(horizon: int) -> float:
    """The recorder's relative error on that many regrets of a block played again and again."""
    instance = USUAL.env().instance(SEED)
    count = 4000
    block: Block = instance._block(0, count)
    chosen, curves = np.zeros(count, np.int64), Curves(recorded_rounds(horizon), instance.payouts)
    for _ in range(horizon // count):
        curves.add(block, chosen)
    regrets = block.truth.best[:count] - block.truth.means[block.sets.starts[:count]]
    exact = math.fsum(regrets) * (horizon // count)
    return abs(curves.tally.curves[0, -1] / exact - 1)


def main() -> None:
    theta, rows = USUAL.env().instance(SEED).theta, list[dict[str, Any]]()
    for horizon in (10**7, 10**8, 10**9):
        seconds, megabytes, result = in_fresh_process(fm.RSMNL(), USUAL, horizon, n_jobs=2)
        rows.append(
            {
                "T": horizon,
                "ns a round": 1e9 * seconds / horizon,
                "Peak MB": megabytes,
                "Regret": result.total_regret,
                "Switches": result.n_updates,
                "Error of theta": float(np.linalg.norm(result.theta - theta)),
            }
        )
    show(rows)
    print(f"Relative rounding error of a sum of 1e9 regrets: {summing_error(10**9):.1e}")
