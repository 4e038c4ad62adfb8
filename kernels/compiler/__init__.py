"""Compiling kernels and keeping them on disk. No other package imports the private parts of Numba."""
