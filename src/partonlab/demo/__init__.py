"""Toy fits that need no download."""
