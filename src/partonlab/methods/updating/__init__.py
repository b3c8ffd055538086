"""Adding measurements to a set without refitting it."""
