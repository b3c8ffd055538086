"""How far apart two sets are, as in Fig. 3 of arXiv:2110.08274. Arrays hold every member."""

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.statistics import moments
from partonlab.statistics.uncertainty import ErrorModel

Sample = tuple[ErrorModel, Array]  # a set's error model, and its values [member, ...]


def _central(sample: Sample) -> Array:
    errors, values = sample
    return errors.central(values)


def _variance(sample: Sample) -> Array:
    errors, values = sample
    return errors.sigma(values) ** 2


def _separation(a: Array, b: Array, variance: Array) -> Array:
    """|a − b| / √variance, which is NaN where there is no variance."""
    return ratio(np.abs(a - b), np.sqrt(np.maximum(variance, 0)))


def pull(a: Sample, b: Sample) -> Array:
    """The difference of central values in units of the combined uncertainty: |μ_a − μ_b| / √(σ_a² + σ_b²)."""
    return _separation(_central(a), _central(b), _variance(a) + _variance(b))


def _variance_of_mean(sample: Sample) -> Array:
    """σ²/N, for N replicas."""
    errors, _ = sample
    return _variance(sample) / errors.effective_count


def mean_distance(a: Sample, b: Sample) -> Array:
    """The difference of central values in units of its sampling error: |μ_a − μ_b| / √(σ_a²/N_a + σ_b²/N_b)."""
    return _separation(_central(a), _central(b), _variance_of_mean(a) + _variance_of_mean(b))


def _variance_of_variance(sample: Sample) -> Array:
    """(m₄ − σ⁴ (N − 3)/(N − 1)) / N, for N replicas with the fourth central moment m₄."""
    errors, values = sample
    count = errors.effective_count
    sigma_to_the_fourth = errors.sigma(values) ** 4
    if errors.is_monte_carlo and errors.is_defined:
        squares = moments.centred(errors.core(values), errors.weights) ** 2
        fourth_moment = moments.mean(squares**2, errors.weights)
    else:
        fourth_moment = 3 * sigma_to_the_fourth  # a Hessian set describes a Gaussian
    return ratio(fourth_moment - sigma_to_the_fourth * ratio(count - 3, count - 1), count)


def variance_distance(a: Sample, b: Sample) -> Array:
    """The difference of variances in units of its sampling error: |σ_a² − σ_b²| / √(var σ_a² + var σ_b²)."""
    return _separation(_variance(a), _variance(b), _variance_of_variance(a) + _variance_of_variance(b))
