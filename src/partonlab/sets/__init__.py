"""Finding, reading, evaluating, pairing and writing PDF sets."""
