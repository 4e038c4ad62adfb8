"""Time and peak memory when T, N, d or K is ten times the usual."""

from collections.abc import Iterator
from typing import Any

import fastmnl as fm

from .measure import USUAL, in_fresh_process, show

HORIZON = 20_000
SIZES = {
    "usual": (USUAL, HORIZON),
    "10 T": (USUAL, 10 * HORIZON),
    "10 N": (USUAL._replace(n_arms=100), HORIZON),
    "10 d": (USUAL._replace(dim=30), HORIZON),
    "10 K": (USUAL._replace(n_outcomes=30), HORIZON),
}
POLICIES = {"RS-MNL `practical`": fm.RSMNL(), "B-MNL-CB `practical`": fm.BMNLCB()}


def rows() -> Iterator[dict[str, Any]]:
    for size, (shape, horizon) in SIZES.items():
        row: dict[str, Any] = {"Size": size, "(K, d, N)": shape, "T": horizon}
        for name, policy in POLICIES.items():
            row[f"{name}, s"], row[f"{name}, MB"], _ = in_fresh_process(policy, shape, horizon)
        yield row


def main() -> None:
    show(rows())
