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


def split_variance(refits: Sequence[Array], counts: Array, weights: Array | None = None) -> VarianceSplit:
    """The data-driven part is the mean covariance of two refits; the rest of their mean variance is functional."""
    shares = bootstrap.shares(counts, weights)
    shape, number, replicas = refits[0].shape[1:], len(refits), len(refits[0])
    unbias = moments.quoted_over_plain_variance(replicas, weights)
    found = np.empty((3, 2, int(np.prod(shape))))
    summed, defined = np.zeros(len(shares)), np.zeros(len(shares))
    for block in bootstrap.point_blocks(shares, found.shape[2]):
        deviations = [moments.centred(columns(values)[:, block], weights) for values in refits]
        total = np.mean([bootstrap.variances(shares, d)[1] for d in deviations], axis=0)
        of_average = bootstrap.variances(shares, np.mean(deviations, axis=0))[1]
        data = (number * of_average - total) / (number - 1)
        share = ratio(data, total)
        for row, estimate in enumerate((unbias * data, unbias * (total - data), share)):
            found[row, :, block] = estimate[0], bootstrap.standard_error(estimate[1:])
        summed += np.nansum(share, axis=1)
        defined += np.sum(~np.isnan(share), axis=1)
    data, functional, share = found.reshape(3, 2, *shape)
    return VarianceSplit(data, functional, share, ratio(summed, defined))
