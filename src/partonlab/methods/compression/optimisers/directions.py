"""The Hessian conversion by singular values (MC2H, arXiv:1505.06736)."""

import numpy as np

from partonlab.arrays import Array


def leading_directions(deviations: Array, size: int) -> Array:
    """[direction, deviation]: orthonormal rows that keep as much of the variance of [deviation, point] as can be."""
    return with_fixed_signs(np.linalg.svd(deviations, full_matrices=size > min(deviations.shape))[0][:, :size].T)


def with_fixed_signs(vectors: Array) -> Array:
    """A singular vector's sign is arbitrary and differs between machines; fixing it makes sets reproducible."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return np.asarray(vectors * np.sign(largest))
