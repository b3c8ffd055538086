"""Combinations of several determinations of one quantity (arXiv:2110.08274, section 3).

`paired` is [set, replica, ...], with the replicas of all sets in matching order.
"""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.statistics import moments

# Sets whose difference has less than this part of their variance count as the same set.
_SINGULAR = 1e-12


def union_moments(centrals: Array, sigmas: Array) -> tuple[Array, Array]:
    """The mean and σ of equal shares of each set (Eq. 20), from arrays [set, ...]."""
    return centrals.mean(axis=0), np.sqrt(np.mean(sigmas**2, axis=0) + centrals.var(axis=0))


@dataclass(frozen=True)
class Blue:
    weights: Array  # [set, ...], Eq. 22
    replicas: Array  # [replica, ...], whose mean is Eq. 21
    variance: Array  # Eq. 23, divisor N − 1
    cross_validated_variance: Array


def blue(paired: Array, probabilities: Array | None = None) -> Blue:
    """The best linear unbiased estimate, point by point.

    Minimising wᵀCw with Σw = 1 is a regression of the plain average on the sets' differences from it.
    In that form a singular C needs no special case: the weights are the best ones nearest to equal.
    """
    (sets, replicas), shape = paired.shape[:2], paired.shape[2:]
    flat, step = paired.reshape(sets, replicas, -1), max(1, 100_000 // (sets * replicas))
    parts = [_fit(flat[..., start : start + step], probabilities) for start in range(0, flat.shape[2], step)]
    found = np.concatenate(parts, axis=1).reshape(sets + 2, *shape)
    return Blue(found[:sets], np.einsum("s...,sr...->r...", found[:sets], paired), found[-2], found[-1])


def _fit(paired: Array, probabilities: Array | None) -> Array:
    """[row, point]: the weights, then the two variances."""
    sets, replicas = paired.shape[:2]
    p = moments.uniform(replicas) if probabilities is None else probabilities
    deviations = np.stack([moments.centred(values, probabilities).T for values in paired], axis=1)
    average = deviations.mean(axis=1, keepdims=True)  # [point, 1, replica]
    differences = deviations - average
    weighted = differences * p
    eigenvalues, vectors = np.linalg.eigh(weighted @ differences.mT)
    floor = _SINGULAR * (deviations**2 @ p).sum(axis=1, keepdims=True)
    reciprocals = np.divide(1, eigenvalues, out=np.zeros_like(eigenvalues), where=eigenvalues > floor)
    inverse = (vectors * reciprocals[:, None]) @ vectors.mT
    shift = -inverse @ (weighted @ average.mT)
    residuals = (average + shift.mT @ differences)[:, 0]
    shift -= shift.mean(axis=1, keepdims=True)

    # A residual grows by 1/(1 − leverage) when its own replica is left out of the fit.
    leverage = p * (1 + np.sum(inverse @ differences * differences, axis=1))
    left_out = ratio(residuals, 1 - leverage) * (1 - p)
    unbias = moments.quoted_over_plain_variance(replicas, probabilities)
    return np.vstack([1 / sets + shift[..., 0].T, unbias * residuals**2 @ p, unbias * left_out**2 @ p])
