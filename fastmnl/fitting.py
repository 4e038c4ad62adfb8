"""Fitting the MNL model to a data set."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _checks, _limits
from .errors import PrecisionError
from .kernels.layout import Floats, Outcomes, lane_matrix, square_matrix, unpadded
from .kernels.likelihood import accumulate
from .kernels.linalg import invert_factor
from .kernels.newton import CONVERGED, SINGULAR, NewtonWork, Prior, newton_fit, newton_work

logger = logging.getLogger("fastmnl")

_RIDGE_HELPS = "a ridge helps: pass regularization > 0"
# Relative singular values of the scaled features below this are taken for exact collinearity.
_COLLINEAR = 1e-7
# A larger variance of a whitened coefficient raises the suspicion that the classes are separable.
_SUSPECT_VARIANCE = 1e6


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted MNL model. Row k - 1 of `theta` and of `standard_errors` belongs to outcome k.

    `log_likelihood` leaves out the ridge. `covariance` is the inverse of the Hessian with the ridge, for the
    rows of theta laid end to end.
    """

    theta: Floats
    standard_errors: Floats
    covariance: Floats
    log_likelihood: float
    converged: bool

    def probabilities(self, X: ArrayLike) -> Floats:
        """The chances of outcomes 0..K for each row of X."""
        from scipy.special import softmax

        rows = _checks.finite_floats("X", X, 2)
        if rows.shape[1] != self.theta.shape[1]:
            raise ValueError(f"X must have {self.theta.shape[1]} columns, not {rows.shape[1]}")
        return softmax(np.pad(rows @ self.theta.T, [(0, 0), (1, 0)]), axis=1)


def fit_mnl(
    X: ArrayLike,
    y: ArrayLike,
    n_outcomes: int | None = None,
    regularization: float = 0.0,
    warm_start: ArrayLike | None = None,
) -> Fit:
    """Minimise the negative log-likelihood plus regularization * |theta|^2 / 2, by Newton's method.

    Parameters
    ----------
    X : features, (n, d), on any scale. No constant is added.
    y : outcomes from 0 to K, (n,). Outcome 0 is the reference.
    n_outcomes : K; by default the largest outcome seen.
    warm_start : a (K, d) estimate to start from. It changes the time taken, not the answer.

    Without a ridge, collinear features and separable classes have no estimate, and raise a ValueError.
    """
    rows = _checks.finite_floats("X", X, 2)
    dim = _checks.whole("the number of columns of X", rows.shape[1], 1, _limits.MAX_DIM)
    n_outcomes = _checks.optional(_checks.up_to(_limits.MAX_OUTCOMES))("n_outcomes", n_outcomes)
    outcomes = _checks.outcomes("each outcome in y", y, n_outcomes or _limits.MAX_OUTCOMES)
    if outcomes.shape != (len(rows),) or len(rows) == 0:
        raise ValueError(
            f"y needs one outcome for each row of X, and X a row; got {outcomes.shape} and {rows.shape}"
        )
    n_outcomes = n_outcomes or max(int(outcomes.max()), 1)
    _limits.check_model_size(n_outcomes, dim)
    regularization = _checks.non_negative("regularization", regularization)

    # Newton's method runs on whitened features, so that its tolerances mean the same on any scale.
    basis = _whitening(rows, regularization)
    samples = lane_matrix(dim + 2, len(rows))
    np.matmul(basis, rows.T, out=samples[:dim, : len(rows)])
    samples[dim, : len(rows)] = outcomes
    prior = Prior(np.zeros((n_outcomes, dim)), square_matrix(n_outcomes * dim))
    unpadded(prior.precision)[:] = np.kron(np.eye(n_outcomes), regularization * basis @ basis.T)
    work = newton_work(n_outcomes, dim)

    status = SINGULAR
    if warm_start is not None:
        theta = _whitened_start(warm_start, basis, n_outcomes)
        status = newton_fit(theta, samples, len(rows), prior, work)
    if status != CONVERGED:
        theta = np.zeros((n_outcomes, dim))
        status = newton_fit(theta, samples, len(rows), prior, work)

    root = square_matrix(theta.size)
    if status != SINGULAR:
        invert_factor(work.factor, root)
    if regularization == 0 and (status != CONVERGED or np.square(root).sum() > _SUSPECT_VARIANCE):
        _refuse_separable(samples[:dim, : len(rows)].T, outcomes, n_outcomes)
    if status == SINGULAR:
        raise PrecisionError("precision is lost: the data all but fail to fix theta; raise `regularization`")
    if status != CONVERGED:
        logger.warning("fit_mnl stopped before it converged; %s", _RIDGE_HELPS)
    spread = (unpadded(root).reshape(-1, dim) @ basis).reshape(theta.size, theta.size)
    covariance = spread.T @ spread
    return Fit(
        theta=theta @ basis,
        standard_errors=np.sqrt(np.diag(covariance)).reshape(theta.shape),
        covariance=covariance,
        log_likelihood=-_loss(theta, samples, len(rows), work),
        converged=status == CONVERGED,
    )


def _loss(theta: Floats, samples: Floats, count: int, work: NewtonWork) -> float:
    return accumulate(theta, samples, 0, count, False, np.zeros(0), np.zeros((0, 0)), work.likelihood)


def _whitening(rows: Floats, regularization: float) -> Floats:
    """A matrix B for which the features Bx, with the ridge, are uncorrelated and have norm about 1."""
    count, dim = rows.shape
    with np.errstate(over="ignore", invalid="ignore"):
        moments = rows.T @ rows + regularization * np.eye(dim)
    if not np.isfinite(moments).all():
        raise ValueError("X holds values too large to square; rescale its columns")
    scales = np.sqrt(np.diag(moments))
    scales[scales == 0] = 1.0
    values, vectors = np.linalg.eigh(moments / scales / scales[:, None])
    if values[0] <= _COLLINEAR**2 * values[-1]:
        columns = np.flatnonzero(np.abs(vectors[:, 0]) > 1e-4).tolist()
        advice = "raise `regularization`" if regularization else _RIDGE_HELPS
        raise ValueError(
            f"collinearity: the columns {columns} of X are collinear or zero; drop one, or {advice}"
        )
    return (vectors / np.sqrt(values)).T / scales * math.sqrt(count / dim)


def _whitened_start(warm_start: ArrayLike, basis: Floats, n_outcomes: int) -> Floats:
    start = _checks.finite_floats("warm_start", warm_start, 2)
    if start.shape != (n_outcomes, len(basis)):
        raise ValueError(f"warm_start must have shape {(n_outcomes, len(basis))}, not {start.shape}")
    return np.ascontiguousarray(np.linalg.solve(basis.T, start.T).T)


def _refuse_separable(rows: Floats, outcomes: Outcomes, n_outcomes: int) -> None:
    """Look for a direction that lowers no sample's margin over any other outcome, and raises some."""
    from scipy import optimize, sparse

    unseen = np.setdiff1d(np.arange(n_outcomes + 1), outcomes)
    dim = rows.shape[1]
    sample, rival = np.nonzero(outcomes[:, None] != np.arange(n_outcomes + 1))

    def logits(outcome: NDArray[np.integer]) -> sparse.csr_matrix:
        columns = (outcome[:, None] * dim + np.arange(dim)).ravel()
        shape = (len(sample), (n_outcomes + 1) * dim)
        return sparse.csr_matrix((rows[sample].ravel(), columns, np.arange(len(sample) + 1) * dim), shape)

    margins = (logits(outcomes[sample]) - logits(rival))[:, dim:]
    total = np.asarray(margins.sum(axis=0)).ravel()
    best = optimize.linprog(-total, A_ub=-margins, b_ub=np.zeros(len(sample)), bounds=(-1, 1))
    if best.status == 0 and -best.fun > 1e-6:
        detail = f" (outcome {unseen[0]} never occurs)" if len(unseen) else ""
        raise ValueError(
            f"the classes are separable{detail}, so the likelihood has no maximum; {_RIDGE_HELPS}"
        )
