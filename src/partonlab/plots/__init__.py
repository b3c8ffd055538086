"""Descriptions of figures, and their drawing with matplotlib."""
