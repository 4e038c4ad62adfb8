"""RS-MNL's `paper` preset in NumPy, vectorised over arms and over samples: the peer without a compiler."""

import math

import numpy as np
from numpy.typing import NDArray

import fastmnl as fm

Floats = NDArray[np.float64]


def _chances(logits: Floats) -> Floats:
    weights = np.exp(logits)
    return weights / (1 + weights.sum(axis=1, keepdims=True))


class NumpyRSMNL:
    def __init__(self, problem: fm.Problem, horizon: int) -> None:
        n_outcomes, dim, bound = problem.n_outcomes, problem.dim, problem.param_bound
        size, self.rewards = n_outcomes * dim, problem.rewards
        self.ridge = size * math.log(horizon) / math.sqrt(bound)
        radius = problem.reward_bound * bound * math.sqrt(size * math.log(horizon / 0.05))
        self.scales = math.sqrt(2) * radius, 6 * problem.reward_bound * radius**2
        self.theta, self.inverse, self.growth = np.zeros((n_outcomes, dim)), np.eye(size) / self.ridge, 1.0
        self.arms, self.seen, self.count = np.zeros((horizon, dim)), np.zeros((horizon, n_outcomes + 1)), 0
        self.identity = np.eye(n_outcomes)

    def select(self, arms: Floats) -> int:
        (n_outcomes, dim), count = self.theta.shape, len(arms)
        self.z = z = _chances(arms @ self.theta.T)
        means = z @ self.rewards
        slopes = z * (self.rewards - means[:, None])
        self.images = (self.inverse.reshape(-1, dim) @ arms.T).T.reshape(count, -1, n_outcomes)
        self.grams = (arms[:, None, None, :] @ self.images.reshape(count, n_outcomes, dim, n_outcomes))[
            :, :, 0
        ]
        first = np.sqrt((slopes[:, None, :] @ self.grams @ slopes[:, :, None]).ravel())
        second = np.linalg.eigvalsh(self.grams)[:, -1]
        self.played = int((means + self.scales[0] * first + self.scales[1] * second).argmax())
        return self.played

    def update(self, arm: Floats, outcome: int) -> None:
        """Woodbury's identity, on the products that `select` has at hand."""
        self.arms[self.count], self.seen[self.count, outcome] = arm, 1.0
        self.count += 1
        z, image = self.z[self.played], self.images[self.played]
        curvature = (self.identity - z) * z[:, None]
        middle = self.identity + curvature @ self.grams[self.played]
        self.inverse -= image @ np.linalg.solve(middle, curvature) @ image.T
        self.growth *= np.linalg.det(middle)
        if self.growth >= 2:
            self._refit()

    def _refit(self) -> None:
        arms, seen, (n_outcomes, dim) = self.arms[: self.count], self.seen[: self.count, 1:], self.theta.shape
        step = np.ones(1)
        while abs(step).max() > 1e-9:
            z = _chances(arms @ self.theta.T)
            lifted = (z[:, :, None] * arms[:, None, :]).reshape(self.count, -1)
            hessian = self.ridge * np.eye(self.theta.size) - lifted.T @ lifted
            blocks = hessian.reshape(n_outcomes, dim, n_outcomes, dim)
            blocks[range(n_outcomes), :, range(n_outcomes)] += (lifted.T @ arms).reshape(n_outcomes, dim, dim)
            step = np.linalg.solve(hessian, ((z - seen).T @ arms + self.ridge * self.theta).ravel())
            self.theta -= step.reshape(self.theta.shape)
        self.inverse, self.growth = np.linalg.inv(hessian), 1.0
