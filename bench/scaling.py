"""The shares of the work that threads cannot split, and what they project for more cores."""

import time
from typing import Any
from unittest import mock

from fastmnl.engine.game import Game

import fastmnl as fm
from fastmnl.kernels.calls import DirectCall

from .measure import SHORT_SEEDS, USUAL, best_seconds, comparing, show, simulating, timed

SHORT, MEDIUM, LONG = 5000, 10**6, 10**7
CORES = (8, 64)


def gil_share(horizon: int, seeds: int) -> float:
    """The time outside kernel calls, in the fastest of five. Numba's unpacking of arguments is not in it."""
    call, inside = DirectCall.__call__, [0.0]

    def timed_call(*arguments: Any) -> Any:
        began = time.perf_counter()
        answer = call(*arguments)
        inside[0] += time.perf_counter() - began
        return answer

    def timing() -> tuple[float, float]:
        inside[0] = 0.0
        return timed(compare)[0], inside[0]

    compare = comparing(fm.RSMNL(), USUAL.env(), horizon, seeds)
    with mock.patch.object(DirectCall, "__call__", timed_call):
        seconds, in_kernels = min(timing() for _ in range(5))
    return 1 - in_kernels / seconds


def serial_share(horizon: int) -> float:
    """The CPU time that two threads spend in their turns, over the time of the run on one."""
    take, turns = Game.take, []

    def timed_take(*arguments: Any, **options: Any) -> Any:
        began = time.thread_time()
        answer = take(*arguments, **options)
        turns.append(time.thread_time() - began)
        return answer

    run = simulating(fm.RSMNL(), USUAL, horizon, n_jobs=2)
    with mock.patch.object(Game, "take", timed_take):
        run()
    return sum(turns) / best_seconds(simulating(fm.RSMNL(), USUAL, horizon), repeats=2)[0]


def projected(share: float, cores: int) -> str:
    """From Amdahl's law, where no work overlaps the serial part, to the bound where all work does."""
    return f"{1 / (share + (1 - share) / cores):.1f} to {cores / max(1, share * cores):.1f}"


def main() -> None:
    shares = {
        (f"`compare`, T = {SHORT:,}", "GIL held"): gil_share(SHORT, SHORT_SEEDS),
        (f"`compare`, T = {MEDIUM:,}", "GIL held"): gil_share(MEDIUM, 4),
        (f"One run, T = {LONG:,}", "The learner's turn"): serial_share(LONG),
    }
    show(
        {"RS-MNL `practical`": work, "Serial part": part, "Share": f"{share:.1%}"}
        | {f"Projected speed-up, {cores} cores": projected(share, cores) for cores in CORES}
        for (work, part), share in shares.items()
    )
