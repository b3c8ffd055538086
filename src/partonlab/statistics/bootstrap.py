"""The bootstrap as one matrix product.

A resample is a row of `shares`: the fraction of it that each replica makes up. The mean of any quantity over every
resample is then `shares @ quantity`, and no resample is ever built. See Appendix A of arXiv:2110.08274.
"""

from collections.abc import Iterator

import numpy as np

from partonlab import seeds
from partonlab.arrays import Array, defined_mean, ratio

# Below this many replicas the 2σ band of a correlation covers the truth noticeably too rarely.
TRUSTED_REPLICAS = 50
# A variance this small beside the mean square from which it was subtracted is rounding.
_ROUNDING = 1e-12
# The arrays of one block hold about this many numbers, 2 MB, which stay in the processor's cache.
_BLOCK_NUMBERS = 250_000
_FEWEST_BLOCK_POINTS = 16  # below which matrix products are slow


def resample_counts(replicas: int, samples: int, seed: int) -> Array:
    """[sample, replica]: how often each replica is drawn, in `replicas` draws with replacement.

    The draws depend on nothing else, so a point's error is the same whatever is computed beside it.
    """
    rng = seeds.generator(seed, "bootstrap", replicas)
    counts = np.empty((samples, replicas), dtype=np.int32)
    step = max(1, _BLOCK_NUMBERS // replicas)
    for start in range(0, samples, step):
        block = counts[start : start + step]
        draws = rng.integers(replicas, size=block.shape)
        # Each sample gets a range of numbers of its own, so that one count serves them all.
        draws += replicas * np.arange(len(block))[:, None]
        block[:] = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    return counts


def shares(counts: Array, weights: Array | None = None) -> Array:
    """[1 + sample, replica], in rows that sum to one: first the whole sample, then each resample."""
    rows = np.ones((1 + len(counts), counts.shape[1]))
    rows[1:] = counts
    if weights is not None:
        rows *= weights
    totals = rows.sum(axis=1, keepdims=True)
    rows /= np.where(totals == 0, np.nan, totals)  # in place, since this is the largest array of all
    return rows


def variances(shares: Array, deviations: Array) -> tuple[Array, Array]:
    """⟨d⟩ and ⟨d²⟩ − ⟨d⟩² under each row of `shares`, both [row, point].

    `deviations` [replica, point] are centred on the whole sample's mean, so the subtraction loses few digits.
    """
    mean = shares @ deviations
    mean_square = shares @ deviations**2
    variance = mean_square - mean**2
    # A resample of one repeated replica has no variance, but the subtraction leaves some rounding.
    variance[variance <= _ROUNDING * mean_square] = 0
    return mean, variance


def point_blocks(shares: Array, points: int) -> Iterator[slice]:
    """Ranges of points few enough that memory does not grow as resamples times points."""
    step = max(_FEWEST_BLOCK_POINTS, _BLOCK_NUMBERS // max(shares.shape))
    return (slice(start, start + step) for start in range(0, points, step))


def _defined_minus_one(resampled: Array) -> Array:
    """The number of resamples in which an estimate is defined, less one, but not below zero."""
    return np.asarray(np.maximum(np.sum(~np.isnan(resampled), axis=0) - 1, 0))


def standard_error(resampled: Array) -> Array:
    """The standard deviation of `resampled` [sample, ...] over the samples in which the estimate is defined."""
    if not np.isnan(resampled).any():
        return np.asarray(resampled.std(axis=0, ddof=1))
    squares = np.nansum((resampled - defined_mean(resampled, axis=0)) ** 2, axis=0)
    return np.asarray(np.sqrt(ratio(squares, _defined_minus_one(resampled))))


def _at_position(ordered: Array, position: Array) -> Array:
    """Each column of `ordered` at a fractional row of its own, interpolated linearly as NumPy's quantiles are."""
    below = np.take_along_axis(ordered, np.floor(position).astype(int)[None], axis=0)[0]
    above = np.take_along_axis(ordered, np.ceil(position).astype(int)[None], axis=0)[0]
    return np.asarray(below + (position % 1) * (above - below))


def half_interval(resampled: Array) -> Array:
    """Half the width of the central 95% of `resampled` [sample, point], over the samples that are defined."""
    ordered = np.sort(resampled, axis=0)  # NaN goes last
    last = _defined_minus_one(resampled)
    low = _at_position(ordered, 0.025 * last)
    high = _at_position(ordered, 0.975 * last)
    return np.asarray((high - low) / 2)


class PointAverage:
    """The mean over points of an estimate [row of shares, point] that arrives block by block. NaN is left out."""

    def __init__(self, rows: int) -> None:
        self._sum = np.zeros(rows)
        self._defined = np.zeros(rows)

    def add(self, estimates: Array) -> None:
        """Take in one block of points."""
        self._sum += np.nansum(estimates, axis=1)
        self._defined += np.sum(~np.isnan(estimates), axis=1)

    def means(self) -> Array:
        """For the whole sample, then for each resample."""
        return ratio(self._sum, self._defined)
