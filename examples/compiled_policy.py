"""A compiled policy on fastmnl's public kernels: optimistic play, with a refit whenever det H has doubled."""

import math

import numba
import numpy as np

import fastmnl as fm
from fastmnl.kernels import add_information, confidence_model, means_and_widths


@numba.njit(nogil=True)
def play_until_doubled(
    model: tuple, arms: np.ndarray, radius: float, growth: float
) -> tuple[np.ndarray, float]:
    """H grows with the arms played, whatever their outcomes, so no choice here needs one."""
    chosen = np.empty(len(arms), np.int64)
    for t in range(len(arms)):
        means, widths = means_and_widths(model, arms[t])
        chosen[t] = np.argmax(means + radius * widths)
        growth += add_information(model, arms[t, chosen[t]])
        if growth >= math.log(2):
            return chosen[: t + 1], growth
    return chosen, growth


class DoublingUCB:
    def __init__(self, radius: float = 2.0) -> None:
        self.radius = radius

    def start(self, problem: fm.Problem, horizon: int | None = None, seed: int = 0) -> "DoublingLearner":
        return DoublingLearner(problem, self.radius)


class DoublingLearner:
    def __init__(self, problem: fm.Problem, radius: float) -> None:
        self.rewards, self.radius = problem.rewards, radius
        self.theta = np.zeros((problem.n_outcomes, problem.dim))
        self.model, self.growth = confidence_model(self.theta, self.rewards), 0.0
        self.samples: list[tuple[np.ndarray, np.ndarray]] = []
        self.update_rounds: list[int] = []

    def select_block(self, arms: np.ndarray) -> np.ndarray:
        chosen, self.growth = play_until_doubled(self.model, arms, self.radius, self.growth)
        return chosen

    def update_block(self, arms: np.ndarray, outcomes: np.ndarray) -> None:
        self.samples.append((arms, outcomes))
        if self.growth >= math.log(2):
            X, y = map(np.concatenate, zip(*self.samples, strict=True))
            fit = fm.fit_mnl(X, y, len(self.rewards), regularization=1.0, warm_start=self.theta)
            self.model = confidence_model(fit.theta, self.rewards, np.linalg.inv(fit.covariance))
            self.theta, self.growth = fit.theta, 0.0
            self.update_rounds.append(len(y))


if __name__ == "__main__":
    policies = {"doubling-ucb": DoublingUCB(), "rs-mnl": fm.RSMNL()}
    print(fm.compare(policies, fm.SyntheticEnv(), horizon=100_000, seeds=3).summary())
