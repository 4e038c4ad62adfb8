"""The whole of `simulate` against the draw time, and one core against two."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import fastmnl as fm

from .measure import SEED, USUAL, Shape, best_seconds, drawing, show, simulating

# Each with the most draw times that it should take.
RUNS = [
    ("RS-MNL `practical`", fm.RSMNL(), USUAL, 10**6, 8),
    ("RS-MNL `practical`", fm.RSMNL(), USUAL, 10**7, 4),
    ("RS-MNL `paper`", fm.RSMNL("paper"), USUAL, 10**6, 20),
    ("B-MNL-CB `practical`", fm.BMNLCB(), USUAL, 10**7, 8),
    ("RS-MNL `practical`", fm.RSMNL(), Shape(5, 20, 50), 10**6, 5),
]


def against_draws() -> Iterator[dict[str, Any]]:
    for name, policy, shape, horizon, target in RUNS:
        # The yardstick runs about as long as the policy: the least of short times would flatter it.
        drawn = horizon * target // 2
        seconds, draws = best_seconds(
            simulating(policy, shape, horizon), drawing(shape, drawn), repeats=3 if shape == USUAL else 2
        )
        draws *= horizon / drawn
        yield {
            "Policy": name,
            "(K, d, N)": shape,
            "T": horizon,
            "Rounds a second": horizon / seconds,
            "Draw time, ns": 1e9 * draws / horizon,
            "Draw times a round": seconds / draws,
            "Target": target,
        }


def two_cores() -> Iterator[dict[str, Any]]:
    def comparing(n_jobs: int) -> Callable[[], list[fm.Result]]:
        policies = {"rs": fm.RSMNL(), "batched": fm.BMNLCB()}
        return lambda: [
            r for runs in fm.compare(policies, USUAL.env(), 2e6, 2, n_jobs=n_jobs).values() for r in runs
        ]

    def single(policy: Any) -> Callable[[int], Callable[[], list[fm.Result]]]:
        return lambda n_jobs: lambda: [fm.simulate(policy, USUAL.env(), 10**7, SEED, n_jobs=n_jobs)]

    for name, work, target in [
        ("One run of RS-MNL `practical`, T = 1e7", single(fm.RSMNL()), 1.6),
        ("One run of B-MNL-CB `practical`, T = 1e7", single(fm.BMNLCB()), 1.6),
        ("`compare`: both, 2 seeds, T = 2e6", comparing, 1.8),
    ]:
        same = all(np.array_equal(a.regret, b.regret) for a, b in zip(work(1)(), work(2)(), strict=True))
        one, two = best_seconds(work(1), work(2))
        yield {"Work": name, "Speed-up on two cores": one / two, "Target": target, "Identical results": same}

    def draw_on(threads: int) -> Callable[[], Any]:
        return lambda: list(ThreadPoolExecutor(threads).map(lambda _: drawing(USUAL, 10**7)(), range(2)))

    one, two = best_seconds(draw_on(1), draw_on(2))
    yield {"Work": "The machine: two threads that only draw numbers", "Speed-up on two cores": one / two}


def main() -> None:
    show(against_draws())
    show(two_cores())
