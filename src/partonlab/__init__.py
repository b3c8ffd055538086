"""Correlate, combine and compress sets of parton distributions."""

__version__ = "0.3.0.dev0"
