"""Moments and quantiles of replicas [replica, …]. `weights` [replica] sum to one; None stands for equal ones."""

import numpy as np

from partonlab.arrays import Array, columns

# A spread this small beside the values themselves is rounding, not uncertainty.
ROUNDING = 1e-13


def uniform(count: int) -> Array:
    """Equal weights."""
    return np.full(count, 1 / count)


def mean(values: Array, weights: Array | None = None) -> Array:
    """μ = Σ w f."""
    if weights is None:
        return np.asarray(values.mean(axis=0))
    return np.tensordot(weights, values, axes=1)


def centred(values: Array, weights: Array | None = None) -> Array:
    """Deviations from the mean, exactly zero at points where all members agree."""
    centre = mean(values, weights)
    deviations = values - centre
    spread = np.maximum(deviations.max(axis=0), -deviations.min(axis=0))
    deviations *= spread > ROUNDING * np.abs(centre)
    return np.asarray(deviations)


def norms(deviations: Array) -> Array:
    """The root of the sum of squares over members."""
    return np.asarray(np.sqrt(np.einsum("m...,m...->...", deviations, deviations)))


def quoted_over_plain_variance(replicas: int, weights: Array | None) -> float:
    """A set's variance is quoted with the divisor N − 1 or, if it is weighted, as Σw(f − μ)²."""
    return replicas / (replicas - 1) if weights is None else 1


def sigma(replicas: Array, weights: Array | None = None) -> Array:
    """The standard deviation, as a set quotes it."""
    variance = mean(centred(replicas, weights) ** 2, weights)
    return np.asarray(np.sqrt(quoted_over_plain_variance(len(replicas), weights) * variance))


def quantiles(values: Array, levels: list[float], weights: Array | None = None) -> Array:
    """[level, ...]. With equal weights this is NumPy's default, linear, quantile."""
    if weights is None:
        return np.quantile(values, levels, axis=0)
    table = columns(values)
    order = np.argsort(table, axis=0)
    ordered = np.take_along_axis(table, order, axis=0)
    shares = weights[order]
    # Each member sits at the middle of its share of probability; the extremes are stretched to 0 and 1.
    position = np.cumsum(shares, axis=0) - shares / 2 - shares[0] / 2
    position /= np.maximum(position[-1], np.finfo(float).tiny)
    found = [np.interp(levels, at, column) for at, column in zip(position.T, ordered.T, strict=True)]
    # As for equal weights, a point at which any replica is undefined has no quantiles.
    defined = np.where(np.isnan(table).any(axis=0), np.nan, np.transpose(found))
    return defined.reshape(len(levels), *values.shape[1:])
