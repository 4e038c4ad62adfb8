"""The baselines' inner problems, handed to scipy.optimize as they are written."""

import numpy as np
from scipy import optimize
from scipy.special import expit

from . import model


def minimise_in_ball(objective, slope, start, bound, constraints=()):
    ball = {"type": "ineq", "fun": lambda v: bound - v @ v / bound, "jac": lambda v: -2 * v / bound}
    options = {"ftol": 1e-15, "maxiter": 500}
    return optimize.minimize(
        objective, start, jac=slope, method="SLSQP", constraints=[ball, *constraints], options=options
    ).x


def project(z, M, bound):
    """The point of the ball nearest to z in the norm of M."""
    M = M / np.trace(M)
    return minimise_in_ball(lambda v: (v - z) @ M @ (v - z) / 2, lambda v: M @ (v - z), 0 * z, bound)


def proximal(centre, M, x, trials, successes, bound):
    def objective(v):
        return (v - centre) @ M @ (v - centre) / 2 + trials * np.logaddexp(0, x @ v) - successes * (x @ v)

    return minimise_in_ball(
        objective, lambda v: M @ (v - centre) + (trials * expit(x @ v) - successes) * x, centre, bound
    )


def logistic_loss(X, y):
    """The loss and its gradient, as functions of a vector."""
    return (lambda v: model.loss(v[None], X, y)), (lambda v: model.gradient(v[None], X, y))


def fit_in_ball(X, y, bound):
    return minimise_in_ball(*logistic_loss(X, y), np.zeros(X.shape[1]), bound)


def support(x, X, y, level, bound, start):
    """The largest x.theta over the part of the ball where the loss is at most `level`."""
    loss, slope = logistic_loss(X, y)
    inside = {"type": "ineq", "fun": lambda v: level - loss(v), "jac": lambda v: -slope(v)}
    return x @ minimise_in_ball(lambda v: -x @ v, lambda v: -x, start, bound, [inside])
