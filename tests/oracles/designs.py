"""The G-optimal and the distributional design in plain NumPy, one step at a time."""

import math

import numpy as np


def moment(X, weights):
    return X.T @ (weights[:, None] * X)


def span(X):
    """The rows of X in an orthonormal basis of their span."""
    left, values, _ = np.linalg.svd(X, full_matrices=False)
    return left[:, values > 1e-10 * values.max()]


def leverages(X, weights):
    """x'W^+ x for each row. It raises where W lacks the set's rank."""
    Y = span(X)
    return np.einsum("ni,in->n", Y, np.linalg.solve(moment(Y, weights), Y.T))


def g_optimal(X, tolerance=1e-9):
    """Frank-Wolfe with away steps from equal weights, with every leverage computed afresh."""
    rank, weights = span(X).shape[1], np.full(len(X), 1 / len(X))
    if rank == 1:
        return np.eye(len(X))[np.linalg.norm(X, axis=1).argmax()]
    while rank and (spread := leverages(X, weights)).max() > (1 + tolerance) * rank:
        toward, away = spread.argmax(), np.where(weights > 1e-14, spread, np.inf).argmin()
        arm = toward if spread[toward] - rank >= rank - spread[away] else away
        best = (spread[arm] / rank - 1) / (spread[arm] - 1) if spread[arm] > 1 else -np.inf
        step = max(best, -weights[arm] / (1 - weights[arm]))
        weights = np.maximum((1 - step) * weights + step * np.eye(len(X))[arm], 0)
    return weights


def softmax_policy(M, X):
    scores = np.einsum("ni,ij,nj->n", X, M, X)
    powers = (scores / scores.max()) ** math.log(len(X)) if scores.max() > 0 else np.ones(len(X))
    return powers / powers.sum()


def find_core(sets, moments, ridge):
    p, everything = sets[0].shape[1], list(range(len(sets)))
    kept = everything
    while p > 1:
        inverse = np.linalg.inv(ridge * np.eye(p) + sum(moments[g] for g in kept) / len(sets))
        worst = {g: np.einsum("ni,ij,nj->n", sets[g], inverse, sets[g]).max() for g in kept}
        if max(worst.values()) <= p**6:
            break
        kept = [g for g in kept if worst[g] <= p**6 / 2]
        if not kept:
            return everything
    return kept


class Distributional:
    def __init__(self, sets, ridge, max_phases=None):
        moments, p = [moment(X, g_optimal(X)) for X in sets], sets[0].shape[1]
        self.core = find_core(sets, moments, ridge)
        G, n = len(self.core), math.ceil(2 * p**2 * math.log(max(p, 2)))
        shortest = math.ceil(n / max_phases) * G if max_phases else 0
        U = ridge * n * G * np.eye(p) + n / 2 * sum(moments[g] for g in self.core)
        phases = [[U, 0]]
        for g in self.core * n:
            W = phases[-1][0]
            U = U + moment(sets[g], softmax_policy(np.linalg.inv(W), sets[g]))
            phases[-1][1] += 1
            if np.linalg.slogdet(U)[1] > np.linalg.slogdet(W)[1] + math.log(2) and phases[-1][1] >= shortest:
                phases.append([U, 0])
        phases = [(W, length) for W, length in phases if length >= G]
        self.matrices = [n * G * np.linalg.inv(W) for W, _ in phases]
        self.weights = np.array([length for _, length in phases]) / sum(length for _, length in phases)

    def probabilities(self, X):
        softmax = sum(p * softmax_policy(M, X) for p, M in zip(self.weights, self.matrices, strict=True))
        return (g_optimal(X) + softmax) / 2
