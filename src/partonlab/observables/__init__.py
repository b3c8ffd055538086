"""Quantities computed from a set: cross sections, luminosities, sum rules."""
