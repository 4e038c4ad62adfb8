"""Fitting the MNL model to a data set."""

# Pickled fits of versions 1.0 and 1.1 look for the private names here.
from .fit import Fit, _covariance, _covariance_at, _Whitened, fit_mnl  # noqa: F401

__all__ = ["Fit", "fit_mnl"]
