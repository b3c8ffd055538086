"""The data-driven and functional parts of a variance, from refits to the same data replicas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, columns, ratio
from partonlab.statistics import bootstrap, moments


@dataclass(frozen=True)
class VarianceSplit:
    """Each array is [value or bootstrap error, ...]."""

    data: Array
    functional: Array
    share: Array
    average_shares: Array  # over points: for the whole sample, then for each resample


def _data_and_total(refits: Sequence[Array], shares: Array, weights: Array | None) -> tuple[Array, Array]:
    """The data-driven and the total variance (divisor N) as [row of shares, point], for refits [replica, point]."""
    deviations = [moments.centred(values, weights) for values in refits]
    total = np.mean([bootstrap.variances(shares, own)[1] for own in deviations], axis=0)
    _, of_average = bootstrap.variances(shares, np.mean(deviations, axis=0))
    number = len(refits)
    data = (number * of_average - total) / (number - 1)
    return data, total


def _with_error(estimates: Array) -> Array:
    """From [row of shares, point] to [value or bootstrap error, point]."""
    return np.array([estimates[0], bootstrap.standard_error(estimates[1:])])


def split_variance(refits: Sequence[Array], counts: Array, weights: Array | None = None) -> VarianceSplit:
    """Split the variance of M refits [replica, ...], resampled together by `counts` [sample, replica].

    Each refit of a data replica is f = d + n, where d is fixed by the data and n is drawn afresh by each fit. So the
    refits' mean variance is V = V_d + V_n, while that of their average is V_avg = V_d + V_n / M. Hence

        V_d = (M V_avg − V) / (M − 1),

    which is the mean covariance of two refits, and the functional part is V_n = V − V_d. For M = 2, V_d / V is the
    S-correlation of arXiv:2110.08274, up to the difference of the two fits' variances.
    """
    shape = refits[0].shape[1:]
    tables = [columns(values) for values in refits]
    replicas, points = tables[0].shape
    shares = bootstrap.shares(counts, weights)
    to_quoted = moments.quoted_over_plain_variance(replicas, weights)
    data, functional, share = np.empty((3, 2, points))
    average = bootstrap.PointAverage(len(shares))
    for block in bootstrap.point_blocks(shares, points):
        from_data, total = _data_and_total([values[:, block] for values in tables], shares, weights)
        fraction = ratio(from_data, total)
        data[:, block] = _with_error(to_quoted * from_data)
        functional[:, block] = _with_error(to_quoted * (total - from_data))
        share[:, block] = _with_error(fraction)
        average.add(fraction)
    return VarianceSplit(
        data.reshape(2, *shape), functional.reshape(2, *shape), share.reshape(2, *shape), average.means()
    )
