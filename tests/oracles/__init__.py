"""Plain NumPy versions of the kernels and algorithms, written from the formulas."""
