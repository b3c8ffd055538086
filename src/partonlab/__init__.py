"""Correlate, combine and compress sets of parton distributions."""

__version__ = "0.2.0"
