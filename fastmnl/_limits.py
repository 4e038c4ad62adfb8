"""The largest sizes that fastmnl accepts. docs/reference.md lists them."""

import psutil

MAX_OUTCOMES = 100
MAX_DIM = 2_000
MAX_PARAMETERS = 4_000
MAX_ARMS = 1_000_000
MAX_HORIZON = 10**12
MAX_RUNS = 100_000
# Bounds, rewards, ridges and radii stay in this range, so that no product of them overflows.
LARGEST_SCALE = 1e12


def check_model_size(n_outcomes: int, dim: int) -> None:
    if n_outcomes * dim > MAX_PARAMETERS:
        raise ValueError(
            f"n_outcomes * dim = {n_outcomes} * {dim} is above the limit of {MAX_PARAMETERS:,} parameters"
        )


def check_memory(needed: float, what: str, advice: str) -> None:
    """Refuse work that needs more bytes than the machine has."""
    total = psutil.virtual_memory().total
    if needed > total:
        raise ValueError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, but this machine has "
            f"{total / 1e9:,.1f} GB; {advice}"
        )
