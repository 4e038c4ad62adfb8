"""Independent random streams of a run, which can be read from any position."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Purpose(IntEnum):
    INSTANCE = 0
    ARMS = 1
    OUTCOMES = 2
    POLICY = 3
    PROBABILITIES = 4


def derive(seed: int, purpose: Purpose) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(int(purpose),))


class Stream:
    """The uniforms of `default_rng(seed)`. A round's draws depend on its number alone, not on any state."""

    def __init__(self, seed: int | np.random.SeedSequence) -> None:
        self._bits = np.random.PCG64(seed)
        self._random = np.random.Generator(self._bits).random
        self._position = 0

    def _seek(self, position: int) -> None:
        self._bits.advance((position - self._position) % 2**128)
        self._position = position

    def fill(self, position: int, out: NDArray[np.float64]) -> None:
        if position != self._position:
            self._seek(position)
        self._position = position + out.size
        self._random(out=out)

    def state(self, position: int) -> tuple[int, int]:
        """PCG64's state and increment before that draw."""
        self._seek(position)
        numbers = self._bits.state["state"]
        return numbers["state"], numbers["inc"]
