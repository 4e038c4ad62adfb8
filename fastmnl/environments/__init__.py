"""Environments: where arm sets and outcomes come from."""
