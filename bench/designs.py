"""The three designs where one direction is offered rarely: E[max |x|_(W^-1)] on fresh sets."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import fastmnl as fm

from .measure import SEED, show

Floats = NDArray[np.float64]

DIM, N_ARMS, N_SETS = 8, 10, 4000


def arm_sets(rng: np.random.Generator, rarity: float) -> Floats:
    """Unit arms without the last feature; but that share of the sets has one arm along it."""
    sets = rng.standard_normal((N_SETS, N_ARMS, DIM)) * (np.arange(DIM) < DIM - 1)
    sets[rng.random(N_SETS) < rarity, 0] = np.eye(DIM)[-1]
    return sets / np.linalg.norm(sets, axis=2, keepdims=True)


def expected_width(probabilities: Callable[[Floats], Floats], sampled: Floats, fresh: Floats) -> float:
    chances = np.array([probabilities(arms) for arms in sampled])
    information = np.einsum("gn,gni,gnj->ij", chances, sampled, sampled) / len(sampled)
    leverages = np.einsum("gni,ij,gnj->gn", fresh, np.linalg.inv(information), fresh)
    return float(np.sqrt(leverages.max(axis=1)).mean())


def main() -> None:
    rng, rows = np.random.default_rng(SEED), []
    for rarity in (0.01, 0.03, 0.1):
        learnt, sampled, fresh = (arm_sets(rng, rarity) for _ in range(3))
        designs: dict[str, Callable[[Floats], Floats]] = {
            "Distributional": fm.distributional_design(learnt).probabilities,
            "G-optimal": lambda arms: fm.g_optimal_design(arms).weights,
            "Uniform": lambda arms: np.full(len(arms), 1 / len(arms)),
        }
        widths = {name: expected_width(design, sampled, fresh) for name, design in designs.items()}
        rows.append({"Share of sets with the rare direction": rarity, **widths})
    show(rows)
