"""Checks of what users pass in: arguments, frames, sizes and settings."""
