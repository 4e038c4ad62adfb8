"""A policy in plain NumPy: epsilon-greedy on a linear model of the reward."""

import numpy as np

import fastmnl as fm


class EpsilonGreedy:
    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = epsilon

    def start(self, problem: fm.Problem, horizon: int | None = None, seed: int = 0) -> "EpsilonGreedy":
        learner = EpsilonGreedy(self.epsilon)
        learner.payouts, learner.rng = np.r_[0.0, problem.rewards], np.random.default_rng(seed)
        learner.gram, learner.moments = np.eye(problem.dim + 1), np.zeros(problem.dim + 1)
        return learner

    def probabilities(self, arms: np.ndarray) -> np.ndarray:
        best = np.argmax(arms @ np.linalg.solve(self.gram, self.moments)[1:])
        return self.epsilon / len(arms) + (1 - self.epsilon) * (np.arange(len(arms)) == best)

    def select(self, arms: np.ndarray) -> int:
        return self.rng.choice(len(arms), p=self.probabilities(arms))

    def update(self, arm: np.ndarray, outcome: int) -> None:
        features = np.append(1.0, arm)
        self.gram += np.outer(features, features)
        self.moments += features * self.payouts[outcome]


if __name__ == "__main__":
    policies = {"epsilon-greedy": EpsilonGreedy(), "rs-mnl": fm.RSMNL()}
    print(fm.compare(policies, fm.SyntheticEnv(), horizon=2000, seeds=3).summary())
