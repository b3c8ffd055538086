"""How far apart two sets are, as in Fig. 3 of arXiv:2110.08274. Arrays hold every member."""

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.statistics import moments
from partonlab.statistics.uncertainty import ErrorModel

Sample = tuple[ErrorModel, Array]


def _separation(a: Array, b: Array, variance: Array) -> Array:
    return ratio(np.abs(a - b), np.sqrt(np.maximum(variance, 0)))


def pull(a: Sample, b: Sample) -> Array:
    """The difference of central values in units of the combined uncertainty."""
    return _separation(a[0].central(a[1]), b[0].central(b[1]), a[0].sigma(a[1]) ** 2 + b[0].sigma(b[1]) ** 2)


def mean_distance(a: Sample, b: Sample) -> Array:
    """The difference of central values in units of its sampling error."""
    variance = np.sum([errors.sigma(values) ** 2 / errors.effective_count for errors, values in (a, b)], axis=0)
    return _separation(a[0].central(a[1]), b[0].central(b[1]), variance)


def _variance_of_variance(errors: ErrorModel, values: Array) -> Array:
    fourth_power, count = errors.sigma(values) ** 4, errors.effective_count
    if errors.is_monte_carlo and errors.is_defined:
        fourth_moment = moments.mean((moments.centred(errors.core(values), errors.weights) ** 2) ** 2, errors.weights)
    else:
        fourth_moment = 3 * fourth_power  # a Hessian set describes a Gaussian
    return ratio(fourth_moment - fourth_power * ratio(count - 3, count - 1), count)


def variance_distance(a: Sample, b: Sample) -> Array:
    """The difference of variances in units of its sampling error."""
    variance = _variance_of_variance(*a) + _variance_of_variance(*b)
    return _separation(a[0].sigma(a[1]) ** 2, b[0].sigma(b[1]) ** 2, variance)
