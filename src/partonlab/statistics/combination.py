"""Combinations of several determinations of one quantity (arXiv:2110.08274, section 3).

`paired` is [set, replica, ...], with the replicas of all sets in matching order.
"""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, columns, ratio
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
    sets, replicas = paired.shape[:2]
    p = moments.uniform(replicas) if probabilities is None else probabilities
    deviations = np.stack([columns(moments.centred(values, probabilities)).T for values in paired], axis=2)
    average = deviations.mean(axis=2, keepdims=True)  # [point, replica, 1]
    differences = deviations - average
    weighted = differences.mT * p
    eigenvalues, vectors = np.linalg.eigh(weighted @ differences)
    floor = _SINGULAR * np.einsum("r,prs,prs->p", p, deviations, deviations)[:, None]
    reciprocals = np.divide(1, eigenvalues, out=np.zeros_like(eigenvalues), where=eigenvalues > floor)
    inverse = (vectors * reciprocals[:, None]) @ vectors.mT
    shift = -inverse @ (weighted @ average)
    residuals = (average + differences @ shift)[..., 0]
    shift -= shift.mean(axis=1, keepdims=True)

    # A residual grows by 1/(1 − leverage) when its own replica is left out of the fit.
    leverage = p * (1 + np.einsum("prs,prs->pr", differences @ inverse, differences))
    left_out = ratio(residuals, 1 - leverage) * (1 - p)
    unbias = replicas / (replicas - 1) if probabilities is None else 1
    shape = paired.shape[2:]
    weights = (1 / sets + shift[..., 0].T).reshape(sets, *shape)
    return Blue(
        weights,
        np.einsum("s...,sr...->r...", weights, paired),
        (unbias * residuals**2 @ p).reshape(shape),
        (unbias * left_out**2 @ p).reshape(shape),
    )
