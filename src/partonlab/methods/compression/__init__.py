"""Small sets that stand in for large ones."""
