"""Correlations within a set and between paired sets (Ball, Forte and Stegeman, arXiv:2110.08274)."""

from dataclasses import dataclass

import numpy as np

from partonlab import seeds
from partonlab.arrays import Array, columns, defined_mean, ratio, without_noise
from partonlab.statistics import bootstrap, moments
from partonlab.statistics.uncertainty import ErrorModel


@dataclass(frozen=True)
class Correlation:
    rho: Array
    error: Array  # 1σ, from the bootstrap
    half_interval: Array  # of the resamples' central 95%
    average: float  # over the points where rho is defined
    average_error: float


def paired_correlation(a: Array, b: Array, counts: Array, weights: Array | None = None) -> Correlation:
    """Eq. 13 point by point, for replicas in matching order, resampled synchronously by `counts`."""
    shares = bootstrap.shares(counts, weights)
    shape, a, b = a.shape[1:], columns(a), columns(b)
    found = np.empty((3, a.shape[1]))
    total, defined = np.zeros(len(shares)), np.zeros(len(shares))
    for block in bootstrap.point_blocks(shares, a.shape[1]):
        da, db = moments.centred(a[:, block], weights), moments.centred(b[:, block], weights)
        (mean_a, variance_a), (mean_b, variance_b) = (bootstrap.variances(shares, d) for d in (da, db))
        covariance = shares @ (da * db) - mean_a * mean_b
        rho = np.clip(ratio(covariance, np.sqrt(variance_a) * np.sqrt(variance_b)), -1, 1)
        found[:, block] = rho[0], bootstrap.standard_error(rho[1:]), bootstrap.half_interval(rho[1:])
        total += np.nansum(rho, axis=1)
        defined += np.sum(~np.isnan(rho), axis=1)
    averages = ratio(total, defined)
    rho, error, half_interval = without_noise(found).reshape(3, *shape)
    return Correlation(
        rho, error, half_interval, float(averages[0]), float(without_noise(bootstrap.standard_error(averages[1:])))
    )


def unit_columns(deviations: Array) -> Array:
    return ratio(columns(deviations), moments.norms(columns(deviations)))


def correlation_within(errors: ErrorModel, a: Array, b: Array, samples: int, seed: int) -> Correlation:
    """Eq. 2 between two quantities of one set. A Hessian set has no sampling error: it is NaN."""
    if errors.is_monte_carlo:
        counts = bootstrap.resample_counts(errors.count, samples, seed)
        return paired_correlation(errors.core(a), errors.core(b), counts, errors.weights)
    products = unit_columns(errors.deviations(a)) * unit_columns(errors.deviations(b))
    rho = np.clip(products.sum(axis=0), -1, 1).reshape(a.shape[1:])
    undefined = np.full_like(rho, np.nan)
    return Correlation(rho, undefined, undefined, float(defined_mean(rho)), np.nan)


def correlation_matrix(deviations_a: Array, deviations_b: Array) -> Array:
    """[point of a, point of b], from ErrorModel.deviations or paired_deviations."""
    return np.asarray(np.clip(unit_columns(deviations_a).T @ unit_columns(deviations_b), -1, 1))


def paired_deviations(replicas: Array, weights: Array | None) -> Array:
    deviations = columns(moments.centred(replicas, weights))
    return deviations if weights is None else np.asarray(deviations * np.sqrt(weights)[:, None])


def shuffled_averages(a: Array, b: Array, permutations: int, seed: int, weights: Array | None = None) -> Array:
    """The correlation averaged over points: first as paired, then under random pairings."""
    unit_a, unit_b = (unit_columns(paired_deviations(values, weights)) for values in (a, b))
    defined = ~np.isnan(unit_a[0] + unit_b[0])
    # Any pairing's average is then a sum of N entries of this matrix.
    overlaps = ratio(unit_a[:, defined] @ unit_b[:, defined].T, defined.sum())
    rng, rows = seeds.generator(seed, "permutation", len(a)), np.arange(len(a))
    shuffled = [overlaps[rows, rng.permutation(rows)].sum() for _ in range(permutations)]
    return np.array([np.trace(overlaps), *shuffled])


def permutation_p_value(averages: Array) -> float:
    """One-scales_of_knots; the real pairing counts as one of the permutations, so it is never zero."""
    return np.nan if np.isnan(averages[0]) else float(np.mean(averages >= averages[0]))
