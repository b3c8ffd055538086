"""The bootstrap as one matrix product: resampling shares times centred products."""

from collections.abc import Iterator

import numpy as np

from partonlab import seeds
from partonlab.arrays import Array, defined_mean, ratio

# Below this many replicas the 2σ band of a correlation covers the truth noticeably too rarely.
TRUSTED_REPLICAS = 50


def resample_counts(replicas: int, samples: int, seed: int) -> Array:
    """[sample, replica]: how often each replica is drawn.

    The draws depend on nothing else, so a point's error is the same whatever is computed beside it.
    """
    draws = seeds.generator(seed, "bootstrap", replicas).integers(replicas, size=(samples, replicas))
    draws += replicas * np.arange(samples)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)


def shares(counts: Array, weights: Array | None = None) -> Array:
    """Rows that sum to one: first the whole sample, then each resample."""
    rows = np.vstack([np.ones(counts.shape[1]), counts])
    if weights is not None:
        rows *= weights
    return ratio(rows, rows.sum(axis=1, keepdims=True))


def variances(shares: Array, deviations: Array) -> tuple[Array, Array]:
    """The mean and the variance (divisor N) under each row of shares; `deviations` are centred."""
    first, second = shares @ deviations, shares @ deviations**2
    variance = second - first**2
    # A resample of one repeated replica has no variance, but the subtraction leaves some rounding.
    variance[variance <= 1e-12 * second] = 0
    return first, variance


def point_blocks(shares: Array, points: int) -> Iterator[slice]:
    """Ranges of points few enough that memory does not grow as resamples times points."""
    step = max(16, 250_000 // max(shares.shape))
    return (slice(start, start + step) for start in range(0, points, step))


def standard_error(resampled: Array) -> Array:
    """The standard deviation over the resamples in which the estimate is defined."""
    if not np.isnan(resampled).any():
        return np.asarray(resampled.std(axis=0, ddof=1))
    squares = np.nansum((resampled - defined_mean(resampled, axis=0)) ** 2, axis=0)
    return np.asarray(np.sqrt(ratio(squares, np.maximum(np.sum(~np.isnan(resampled), axis=0) - 1, 0))))


def half_interval(resampled: Array) -> Array:
    """Half the width of the central 95% of the resamples."""
    ordered = np.sort(resampled, axis=0)  # NaN goes last
    last = np.maximum(np.sum(~np.isnan(resampled), axis=0) - 1, 0)
    ends = []
    for level in (0.025, 0.975):
        position = level * last
        below = np.take_along_axis(ordered, np.floor(position).astype(int)[None], axis=0)[0]
        above = np.take_along_axis(ordered, np.ceil(position).astype(int)[None], axis=0)[0]
        ends.append(below + (position % 1) * (above - below))
    return np.asarray((ends[1] - ends[0]) / 2)
