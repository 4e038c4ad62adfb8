"""Vowpal Wabbit's SquareCB as a learner, with a stopwatch around its own calls alone."""

import time

import numpy as np
from numpy.typing import NDArray
from vowpalwabbit import Workspace

import fastmnl as fm


class SquareCB:
    """Building the text of an example is never timed. Parsing it is timed apart from predict and learn."""

    def __init__(self, problem: fm.Problem, options: str) -> None:
        self._workspace = Workspace(f"--cb_explore_adf --squarecb --quiet {options}")
        self._costs, self._rng = [0.0, *(-problem.rewards)], np.random.default_rng(0)
        self.parsing_seconds = self.learning_seconds = 0.0

    def _call(self, method: str) -> list[float]:
        began = time.perf_counter()
        examples = self._workspace.parse(self._lines)
        parsed = time.perf_counter()
        answer = getattr(self._workspace, method)(examples)
        done = time.perf_counter()
        self._workspace.finish_example(examples)
        self.parsing_seconds += time.perf_counter() - done + parsed - began
        self.learning_seconds += done - parsed
        return answer

    def select(self, arms: NDArray[np.float64]) -> int:
        self._lines = ["|a " + " ".join(f"{j}:{x:.6f}" for j, x in enumerate(arm)) for arm in arms.tolist()]
        chances = self._call("predict")
        self._played = int(np.searchsorted(np.cumsum(chances), self._rng.random() * sum(chances), "right"))
        self._chance = chances[self._played]
        return self._played

    def update(self, arm: NDArray[np.float64], outcome: int) -> None:
        self._lines[self._played] = f"0:{self._costs[outcome]}:{self._chance} {self._lines[self._played]}"
        self._call("learn")
