"""Replicas chosen together with their weights, to make wᵀKw smallest for w > 0 summing to one.

Minimising wᵀ(K + 1)w − 2Σw instead gives the same weights up to a factor, and has no constraint on
their sum. It is then a least-squares fit, in which adding or swapping a replica has a closed form.
"""

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression.optimisers.swaps import search_steps

# Keeps duplicate replicas from making the fit singular, and weights from cancelling one another's errors.
_RIDGE = 1e-4
_LEAST_SHARE = 0.01  # of an equal weight
_WORK = 6e7


def _rows(kernel: Array, chosen: Array) -> Array:
    rows = kernel[chosen] + 1
    rows[np.arange(len(chosen)), chosen] += _RIDGE
    return np.asarray(rows)


def _grow(kernel: Array, size: int) -> Array:
    """Add the most useful replica until there are enough, extending a Cholesky factor."""
    chosen, factor = np.empty(size, int), np.empty((size, len(kernel)))
    residual, novelty = np.ones(len(kernel)), np.diagonal(kernel) + 1 + _RIDGE
    for slot in range(size):
        gain = residual * np.abs(residual) / np.maximum(novelty, _RIDGE / 2)
        gain[chosen[:slot]] = -np.inf
        new = chosen[slot] = np.argmax(gain)
        length = np.sqrt(novelty[new])
        factor[slot] = (_rows(kernel, chosen[slot : slot + 1])[0] - factor[:slot, new] @ factor[:slot]) / length
        residual -= factor[slot] * residual[new] / length
        novelty -= factor[slot] ** 2
    return chosen


def _exchange(kernel: Array, chosen: Array, rng: np.random.Generator) -> Array:
    size, replicas = len(chosen), len(kernel)
    rows, diagonal = _rows(kernel, chosen), np.diagonal(kernel) + 1 + _RIDGE
    best, highest, barred_until = chosen.copy(), -np.inf, np.zeros(replicas)
    barred_until[chosen] = np.inf
    for step in range(min(search_steps(size, replicas, _WORK, 1500), int(100 * _WORK / (size**2 * replicas)) + 1)):
        inverse = np.linalg.inv(rows[:, chosen])
        weights, pivots = inverse.sum(axis=1), np.diagonal(inverse)
        if weights.min() > 0 and weights.sum() > highest:
            best, highest = chosen.copy(), weights.sum()
        # The residual and the novelty of every replica, were each chosen one taken out.
        projections = inverse @ rows
        novelty = diagonal - np.einsum("sr,sr->r", rows, projections) + projections**2 / pivots[:, None]
        residual = 1 - weights @ rows + projections * (weights / pivots)[:, None]
        gain = residual * np.abs(residual) / np.maximum(novelty, _RIDGE / 2)
        gain[:, barred_until > step] = -np.inf
        entering = gain.argmax(axis=1)
        net = gain[np.arange(size), entering] - weights**2 / pivots
        slot = int(np.argmax(net) if weights.min() > 0 else np.argmin(weights))
        barred_until[chosen[slot]] = step + 1 + rng.integers(min(40, (replicas - size) // 2) + 1)
        chosen[slot] = entering[slot]
        barred_until[chosen[slot]] = np.inf
        rows[slot] = _rows(kernel, chosen[slot : slot + 1])
    return best if highest > 0 else chosen


def select_weighted(kernel: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    chosen = np.arange(size) if size == len(kernel) else np.sort(_exchange(kernel, _grow(kernel, size), rng))
    gram, least = _rows(kernel, chosen)[:, chosen], _LEAST_SHARE / size
    weights = np.linalg.solve(gram, np.ones(size))
    if weights.min() < least:
        from scipy.optimize import nnls

        factor = np.linalg.cholesky(gram)
        weights = least + nnls(factor.T, np.linalg.solve(factor, 1 - least * gram.sum(axis=1)), maxiter=30 * size)[0]
    return chosen, weights / weights.sum()
