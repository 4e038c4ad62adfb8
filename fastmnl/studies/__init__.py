"""Grids of runs that are stored on disk and survive a crash."""
