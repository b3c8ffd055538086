"""One set from several."""
