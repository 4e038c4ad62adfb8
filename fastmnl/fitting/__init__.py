"""Fitting the MNL model to a data set."""

from .fit import Fit, fit_mnl

__all__ = ["Fit", "fit_mnl"]
