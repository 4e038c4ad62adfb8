"""A table's bandit in plain NumPy."""

import numpy as np


def scaled_rows(values):
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    rows = np.column_stack([standard, np.ones(len(values))])
    return rows / np.linalg.norm(rows, axis=1).max()


def probabilities(rows, theta):
    weights = np.concatenate([np.ones((*rows.shape[:-1], 1)), np.exp(rows @ theta.T)], axis=-1)
    return weights / weights.sum(axis=-1, keepdims=True)


def rounds(rows, theta, rewards, n_arms, seed, count):
    """The rows offered in each round, their means, and the outcomes that the model gives them."""
    arm_stream, outcome_stream = (
        np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose,))) for purpose in (1, 2)
    )
    drawn = np.floor(arm_stream.random((count, n_arms)) * len(rows)).astype(int)
    chances = probabilities(rows[drawn], theta)
    outcomes = (chances.cumsum(axis=-1)[..., :-1] <= outcome_stream.random(count)[:, None, None]).sum(axis=-1)
    return drawn, chances[..., 1:] @ rewards, outcomes
