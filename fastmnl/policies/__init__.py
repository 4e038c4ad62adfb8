"""Policies (immutable settings) and the learners that they start."""
