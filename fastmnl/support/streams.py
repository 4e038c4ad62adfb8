"""Independent random streams of a run, which can be read from any position."""

from enum import IntEnum
from typing import Any

import numpy as np

from ..kernels.calls import DirectCall
from ..kernels.vector.layout import Floats
from ..kernels.vector.pcg import fill_uniforms

_fill_uniforms = DirectCall(fill_uniforms)


class Purpose(IntEnum):
    INSTANCE = 0
    ARMS = 1
    OUTCOMES = 2
    POLICY = 3
    PROBABILITIES = 4
    USERS = 5


def derive(seed: int, purpose: Purpose) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(int(purpose),))


class Stream:
    """The uniforms of `default_rng(derive(seed, purpose))`, or without a purpose of `default_rng(seed)`.

    It has no state, so a round's draws depend on its number alone. Kernels take its `key`.
    """

    def __init__(self, seed: Any, purpose: int | None = None) -> None:
        if isinstance(seed, np.random.SeedSequence):
            seed, purpose = seed.entropy, seed.spawn_key[0]
        words = [seed >> shift & 0xFFFFFFFF for shift in range(0, max(seed.bit_length(), 128), 32)]
        self.key = np.array(words if purpose is None else [*words, purpose], np.uint32)

    def fill(self, position: int, out: Floats) -> None:
        """Write the uniforms from `position` on into a C-ordered array."""
        _fill_uniforms(self.key, position, out.ravel())
