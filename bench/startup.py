"""How long the command takes from a cold start, with and without compiled kernels on disk."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from .measure import best_seconds, show

SHORT_RUN = "run --policy rs-mnl --horizon 1000 --seeds 1"
# Each with its repeats, and the most seconds that it should take.
COMMANDS = [
    ("First run, which compiles", SHORT_RUN, 1, 30),
    ("Later runs", SHORT_RUN, 5, 2),
    ("`--help`", "--help", 5, 0.3),
]


def main() -> None:
    rows = []
    with TemporaryDirectory() as cache:
        settings = {**os.environ, "NUMBA_CACHE_DIR": cache}
        for name, flags, repeats, target in COMMANDS:
            command = [sys.executable, "-m", "fastmnl", *flags.split()]
            run = partial(subprocess.run, command, env=settings, check=True, capture_output=True)
            rows.append({"Command": name, "Seconds": best_seconds(run, repeats=repeats)[0], "Target": target})
    show(rows)
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "fastmnl", "reproduce", "--out", out]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        show(
            [{"Command": "`reproduce`, compiled", "Seconds": best_seconds(run, repeats=2)[0], "Target": 120}]
        )
