"""Stored files, and what earlier releases stored."""
