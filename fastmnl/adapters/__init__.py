"""Bridges to other frameworks. Each needs its own extra."""
