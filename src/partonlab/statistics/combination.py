"""Combinations of several determinations of one quantity (arXiv:2110.08274, section 3).

`paired` is [set, replica, ...], with the replicas of all sets in matching order.
"""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.statistics import moments

# Sets whose difference has less than this part of their variance count as the same set.
_SINGULAR = 1e-12
# Points are fitted in blocks of this many values, which stay in the processor's cache.
_BLOCK_VALUES = 100_000


def union_moments(centrals: Array, sigmas: Array) -> tuple[Array, Array]:
    """The mean and σ of equal shares of each set, from arrays [set, ...].

    σ² = ⟨σ_a²⟩ + ⟨(μ_a − μ)²⟩, with both means taken over the sets a (Eq. 20).
    """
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
    sets, replicas, *shape = paired.shape
    flat = paired.reshape(sets, replicas, -1)
    step = max(1, _BLOCK_VALUES // (sets * replicas))
    blocks = [_fit(flat[..., start : start + step], probabilities) for start in range(0, flat.shape[2], step)]
    found = np.concatenate(blocks, axis=1).reshape(sets + 2, *shape)
    weights = found[:sets]
    combined = np.einsum("s...,sr...->r...", weights, paired)
    return Blue(weights, combined, variance=found[-2], cross_validated_variance=found[-1])


def _fit(paired: Array, probabilities: Array | None) -> Array:
    """From [set, replica, point] to [row, point]: the sets' weights, then the two variances.

    With d_a the deviations of set a, d̄ their average over sets and δ_a = d_a − d̄, the weights are 1/n + s_a, where
    s = −⟨δδᵀ⟩⁺⟨δ d̄⟩ minimises the variance of d̄ + s·δ. ⟨…⟩ is the mean over replicas, and ⁺ the pseudo-inverse.
    """
    sets, replicas = paired.shape[:2]
    shares = moments.uniform(replicas) if probabilities is None else probabilities
    deviations = np.stack([moments.centred(values, probabilities).T for values in paired], axis=1)
    average = deviations.mean(axis=1, keepdims=True)  # [point, 1, replica]
    differences = deviations - average  # [point, set, replica]
    weighted = differences * shares

    eigenvalues, vectors = np.linalg.eigh(weighted @ differences.mT)
    floor = _SINGULAR * (deviations**2 @ shares).sum(axis=1, keepdims=True)
    reciprocals = np.divide(1, eigenvalues, out=np.zeros_like(eigenvalues), where=eigenvalues > floor)
    inverse = (vectors * reciprocals[:, None]) @ vectors.mT  # [point, set, set]

    shift = -inverse @ (weighted @ average.mT)  # [point, set, 1]
    residuals = (average + shift.mT @ differences)[:, 0]  # [point, replica]: the combination's deviations
    shift -= shift.mean(axis=1, keepdims=True)
    weights = 1 / sets + shift[..., 0].T

    # A residual grows by 1/(1 − leverage) when its own replica is left out of the fit.
    leverage = shares * (1 + np.sum(inverse @ differences * differences, axis=1))
    left_out = ratio(residuals, 1 - leverage) * (1 - shares)
    unbias = moments.quoted_over_plain_variance(replicas, probabilities)
    variance = unbias * residuals**2 @ shares
    cross_validated_variance = unbias * left_out**2 @ shares
    return np.vstack([weights, variance, cross_validated_variance])
