"""Sets made by sampling or combining others."""
