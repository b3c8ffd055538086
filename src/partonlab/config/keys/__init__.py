"""Every key of a runcard: its meaning, its values and its default. Each module has the `KEYS` of one topic."""
