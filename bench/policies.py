"""Rounds a second and regret of every policy at four shapes, and where the time goes."""

from collections import defaultdict
from typing import Any

import fastmnl as fm

from .measure import USUAL, Shape, rounded, show, simulating, timed
from .spy import kernels_through

LOGISTIC, LARGE, HUGE = Shape(1, 3, 10), Shape(5, 20, 50), Shape(10, 50, 100)
HORIZONS = {LOGISTIC: 10**6, USUAL: 10**6, LARGE: 10**5, HUGE: 500}
ANY_K = {
    "RS-MNL `practical`": fm.RSMNL(),
    "RS-MNL `paper`": fm.RSMNL("paper"),
    "RS-MNL `theory`": fm.RSMNL("theory"),
    "B-MNL-CB `practical`": fm.BMNLCB(),
    "B-MNL-CB `theory`": fm.BMNLCB("theory"),
    "Greedy": fm.Greedy(),
    "Thompson": fm.Thompson(),
    "OFUL-MLogB": fm.OFULMLogB(),
    "Uniform": fm.Uniform(),
}
ONE_OUTCOME = {"ada-OFU-ECOLog": fm.AdaOFUECOLog(), "RS-GLinCB": fm.RSGLinCB(), "OFULog+": fm.OFULogPlus()}
# Policy and shape: a shorter horizon, or None to skip it, and why.
EXCEPTIONS = {
    ("OFULog+", LOGISTIC): (10**4, "each round goes through all samples"),
    ("B-MNL-CB `practical`", HUGE): (100, "each batch end learns 11 designs, 10 of them in 500 dimensions"),
    ("B-MNL-CB `theory`", LARGE): (None, "its designs have hundreds of phases over half of each batch"),
    ("B-MNL-CB `theory`", HUGE): (None, "the same, and their matrices need more memory than the machine has"),
}

PARTS = {
    "Environment": {"draw_unit_arms", "reveal", "add_to_tally"},
    "Scoring": {"choose_frozen", "choose_batched", "choose_uniformly"},
    "Updates": {"watch_frozen", "append_all_played", "accumulate", "cholesky"},
    "Refits": {"newton_fit", "invert_factor"},
}
FUSED, DESIGNS, PYTHON = "Scoring and updates, fused", "Designs", "Python and NumPy"


def part_of(kernel: str) -> str:
    other = FUSED if kernel.startswith("run_") else DESIGNS
    return next((part for part, kernels in PARTS.items() if kernel in kernels), other)


def measure(policy: Any, shape: Shape, horizon: int) -> tuple[float, fm.Result, dict[str, float]]:
    run, parts = simulating(policy, shape, horizon), defaultdict[str, float](float)

    def stopwatch(kernel: Any, *arguments: Any) -> Any:
        seconds, answer = timed(lambda: kernel(*arguments))
        parts[part_of(kernel.__name__)] += seconds
        return answer

    with kernels_through(stopwatch):
        seconds, result = timed(run)
    parts[PYTHON] = seconds - sum(parts.values())
    return min([seconds, *(timed(run)[0] for _ in range(2 if seconds < 2 else 0))]), result, parts


def main() -> None:
    cells, shares = defaultdict[str, dict[str, str]](dict), []
    for shape, usual_horizon in HORIZONS.items():
        for name, policy in (ANY_K | ONE_OUTCOME if shape == LOGISTIC else ANY_K).items():
            horizon, reason = EXCEPTIONS.get((name, shape), (usual_horizon, ""))
            if reason:
                change = f"runs {horizon:,} rounds" if horizon else "is skipped"
                print(f"- {name} at {shape} {change}: {reason}.")
            if horizon is None:
                continue
            seconds, result, parts = measure(policy, shape, horizon)
            regret = rounded(100 * result.total_regret / result.total_uniform_regret)
            cells[name][f"{shape}, T = {usual_horizon:,}"] = f"{rounded(horizon / seconds)} ({regret}%)"
            if name.endswith(("`practical`", "`paper`")):
                percent = {
                    part: round(100 * parts[part] / sum(parts.values()))
                    for part in [*PARTS, FUSED, DESIGNS, PYTHON]
                }
                shares.append({"Policy": name, "(K, d, N)": shape, **percent})
    print("\nRounds a second, and regret as a share of uniform play's:\n")
    show({"Policy": name, **row} for name, row in cells.items())
    print("Where the time goes, in percent:\n")
    show(sorted(shares, key=lambda row: str(row["Policy"]), reverse=True))
