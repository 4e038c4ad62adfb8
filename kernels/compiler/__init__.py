"""Compiling kernels and keeping them on disk. Only `dispatchers` and `linking` use Numba's private parts."""
