"""Correlate, combine and compress sets of parton distributions."""

__version__ = "0.1.0"
