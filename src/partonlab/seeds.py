"""Random numbers that depend on the seed and on what is computed, and on nothing else."""

import hashlib

import numpy as np


def digest(*parts: object) -> str:
    """A stable hash of plain values: strings, numbers, and lists or tuples of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """A generator of its own for each seed and purpose, so that no draw depends on what was drawn before."""
    return np.random.default_rng(int(digest(seed, *purpose), 16))
