"""Optimal designs: which arms to sample, so that no offered direction stays uncertain."""
