"""States: all that a policy or an environment keeps, declared once and passed to kernels as one pointer."""
