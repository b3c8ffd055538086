"""Random numbers that depend on the seed and on what is computed, and on nothing else."""

import hashlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.random import Generator


def digest(*parts: object) -> str:
    """A stable hash of plain values: strings, numbers, and lists or tuples of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def generator(seed: int, *purpose: object) -> "Generator":
    """A generator of its own for each seed and purpose, so that no draw depends on what was drawn before."""
    from numpy.random import default_rng  # `--help` comes through this module, and should not wait for NumPy

    return default_rng(int(digest(seed, *purpose), 16))
