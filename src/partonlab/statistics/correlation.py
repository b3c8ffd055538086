"""Correlations within a set and between paired sets (Ball, Forte and Stegeman, arXiv:2110.08274)."""

from dataclasses import dataclass

import numpy as np

from partonlab import seeds
from partonlab.arrays import Array, columns, defined_mean, ratio, without_noise
from partonlab.statistics import bootstrap, moments
from partonlab.statistics.uncertainty import ErrorModel

# The most entries of a matrix between replicas that are held at once: 32 MB.
_BLOCK_NUMBERS = 4_000_000


@dataclass(frozen=True)
class Correlation:
    """The arrays have the shape of one replica's values. They are NaN where either quantity does not vary."""

    rho: Array
    error: Array  # 1σ, from the bootstrap
    half_interval: Array  # of the resamples' central 95%
    average: float  # over the points where rho is defined
    average_error: float


def _resampled_rho(a: Array, b: Array, shares: Array, weights: Array | None) -> Array:
    """ρ as [row of shares, point], for `a` and `b` [replica, point]."""
    deviations_a = moments.centred(a, weights)
    deviations_b = moments.centred(b, weights)
    mean_a, variance_a = bootstrap.variances(shares, deviations_a)
    mean_b, variance_b = bootstrap.variances(shares, deviations_b)
    covariance = shares @ (deviations_a * deviations_b) - mean_a * mean_b
    return np.asarray(np.clip(ratio(covariance, np.sqrt(variance_a) * np.sqrt(variance_b)), -1, 1))


def paired_correlation(a: Array, b: Array, counts: Array, weights: Array | None = None) -> Correlation:
    """ρ = (⟨ab⟩ − ⟨a⟩⟨b⟩) / (σ_a σ_b), point by point (Eq. 13).

    `a` and `b` are [replica, ...], with their replicas in matching order. Both are resampled by the same `counts`
    [sample, replica], so a resample never breaks a pair.
    """
    shape = a.shape[1:]
    a = columns(a)
    b = columns(b)
    shares = bootstrap.shares(counts, weights)
    rho, error, half_interval = np.empty((3, a.shape[1]))
    average = bootstrap.PointAverage(len(shares))
    for block in bootstrap.point_blocks(shares, a.shape[1]):
        estimates = _resampled_rho(a[:, block], b[:, block], shares, weights)
        rho[block] = estimates[0]
        error[block] = bootstrap.standard_error(estimates[1:])
        half_interval[block] = bootstrap.half_interval(estimates[1:])
        average.add(estimates)
    averages = average.means()
    return Correlation(
        rho=without_noise(rho).reshape(shape),
        error=without_noise(error).reshape(shape),
        half_interval=without_noise(half_interval).reshape(shape),
        average=float(averages[0]),
        average_error=float(without_noise(bootstrap.standard_error(averages[1:]))),
    )


def resampled_average(a: Array, b: Array, counts: Array, weights: Array | None = None) -> Array:
    """The mean over points of ρ for `a` and `b` [replica, point]: for the whole sample, then for each resample."""
    shares = bootstrap.shares(counts, weights)
    average = bootstrap.PointAverage(len(shares))
    for block in bootstrap.point_blocks(shares, a.shape[1]):
        average.add(_resampled_rho(a[:, block], b[:, block], shares, weights))
    return average.means()


def unit_columns(deviations: Array) -> Array:
    """[member, point] with each column of length one, so that a dot product of two is their correlation."""
    return ratio(columns(deviations), moments.norms(columns(deviations)))


def correlation_within(errors: ErrorModel, a: Array, b: Array, samples: int, seed: int) -> Correlation:
    """The F-correlation (Eq. 2) between two quantities [member, ...] of one set.

    For a Hessian set it is Σ_k Δa_k Δb_k / (σ_a σ_b) over the eigenvectors, and has no sampling error: that is NaN.
    """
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
    """√w (f − ⟨f⟩) as [replica, point], up to a common factor: sums of their products are covariances."""
    deviations = columns(moments.centred(replicas, weights))
    if weights is None:
        return deviations
    return np.asarray(deviations * np.sqrt(weights)[:, None])


def shuffled_averages(a: Array, b: Array, permutations: int, seed: int, weights: Array | None = None) -> Array:
    """The correlation of `a` and `b` [replica, ...] averaged over points: first as paired, then paired at random."""
    unit_a = unit_columns(paired_deviations(a, weights))
    unit_b = unit_columns(paired_deviations(b, weights))
    defined = ~np.isnan(unit_a[0] + unit_b[0])
    unit_a = unit_a[:, defined]
    unit_b = unit_b[:, defined]

    count = len(a)
    rng = seeds.generator(seed, "permutation", count)
    partners = np.empty((1 + permutations, count), dtype=np.min_scalar_type(count))  # [pairing, replica of a]
    partners[0] = np.arange(count)
    for pairing in partners[1:]:
        pairing[:] = rng.permutation(count)

    # A pairing's average is the sum of one entry from each row of the matrix [replica of a, replica of b].
    averages = np.zeros(len(partners))
    step = max(1, _BLOCK_NUMBERS // count)
    for start in range(0, count, step):
        block = slice(start, start + step)
        overlaps = ratio(unit_a[block] @ unit_b.T, defined.sum())
        rows = np.arange(len(overlaps))
        averages += [overlaps[rows, pairing[block]].sum() for pairing in partners]
    return averages


def permutation_p_value(averages: Array) -> float:
    """The one-sided p-value from `shuffled_averages`. The real pairing counts as a permutation, so it is never zero."""
    if np.isnan(averages[0]):
        return np.nan
    return float(np.mean(averages >= averages[0]))
